// Replies that several pages watch, each at one pace.
import { clusterPath } from "./client";
import { type Pacing, useLive } from "./live";
import type { Cost, Status } from "./types";

export const useStatus = (cluster: string, pacing?: Pacing) =>
  useLive<Status>(clusterPath(cluster, "/status"), pacing);

export const useCost = (cluster: string) =>
  useLive<Cost>(clusterPath(cluster, "/cost"), { restMs: 5_000, pollMs: 30_000 });
