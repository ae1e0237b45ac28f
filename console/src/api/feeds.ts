// Replies that several pages watch, each at one pace.
import { clusterPath } from "./client";
import { useLive } from "./live";
import type { Cost, Status } from "./types";

export const useStatus = (cluster: string) => useLive<Status>(clusterPath(cluster, "/status"));

export const useCost = (cluster: string) =>
  useLive<Cost>(clusterPath(cluster, "/cost"), { restMs: 5_000, pollMs: 30_000 });
