import { Empty } from "../ui/layout";

export const NotFound = () => (
  <Empty title="There is no such page">
    <a href="/">See all clusters</a>
  </Empty>
);
