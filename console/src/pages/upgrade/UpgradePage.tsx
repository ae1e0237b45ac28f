import { useActions } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useMay } from "../../api/session";
import type { Status } from "../../api/types";
import { useParam, useTitle } from "../../lib/router";
import { Empty, Loading } from "../../ui/layout";
import { Prose } from "../../ui/marks";
import { Planner } from "./Planner";
import { Progress } from "./Progress";

export function UpgradePage({ status }: { status: Status }) {
  const [view] = useParam("view");
  const action = useActions(status.name)("upgrade");
  const mayStart = useMay()("admin");
  const { upgrade } = status;
  useTitle("Upgrade", status.name);

  if (upgrade && (!upgrade.ended || view !== "new" || !mayStart)) {
    return <Progress key={upgrade.id} cluster={status.name} upgrade={upgrade} />;
  }
  if (action?.available) return <Planner status={status} />;
  if (mayStart && !action) return <Loading />;
  return (
    <div class="panel">
      {action?.reason ? (
        <Empty title="No upgrade can start now">
          <Prose text={`${action.reason}. ${action.remedy ?? ""}`} />
        </Empty>
      ) : (
        <Empty title="This cluster has had no upgrade">
          An admin can start one.{" "}
          <a href={clusterPath(status.name, "", { by: "image" })}>See its images</a>
        </Empty>
      )}
    </div>
  );
}
