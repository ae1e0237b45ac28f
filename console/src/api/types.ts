// As much of the daemon's replies as the pages read. The OpenAPI description has all of them.
import type { Finding } from "./client";
import type { Role } from "./session";

/** ISO 8601. */
export type Time = string;

export interface ClusterEntry {
  name: string;
  state: string;
  kind: "adopted" | "managed";
  nodes: number;
}

export interface NodeStatus {
  name: string;
  pool: string;
  /** Null, like its image, while it is powered down. */
  vm_id: string | null;
  image: string | null;
  slurm_state: string | null;
  scale_set: string | null;
  instance_id: string | null;
  address: string | null;
  host: string | null;
  jobs: number;
  cores?: number;
  busy_cores?: number;
  gpus?: number;
  /** At somebody's request, through Pitcrew. */
  drained: boolean;
  power?: string;
  pit_stop: string | null;
  repair: string | null;
  note: string | null;
  health: string;
  lemon: boolean;
}

export interface Stage {
  name: string;
  ms: number;
}

export interface Pool {
  name: string;
  size: string;
  min_nodes: number;
  max_nodes: number;
  up: number;
  starting: number;
  stopping: number;
  shortage: {
    reason: string;
    detail: string | null;
    stopped: boolean;
    script: { name: string; status: number; lines: string[] } | null;
  } | null;
}

/** How the set-up of a managed cluster's machine stands. */
export interface Machine {
  name: string;
  role: string;
  state: string;
  detail: string | null;
  in_service: boolean;
}

/** A restart, or an upgrade of the scheduler or the login nodes. */
export interface Service {
  kind: string;
  why: string | null;
  live: boolean;
  holds_cluster: boolean;
}

export interface Breaker {
  open: boolean;
  since: Time | null;
  why: string | null;
}

export interface Status {
  name: string;
  state: string;
  managed?: boolean;
  /** After a restore. The first of `problems` then says so. */
  only_watched: boolean;
  why?: string | null;
  remedy?: string | null;
  pools?: Pool[];
  machines?: Machine[] | null;
  service?: Service | null;
  slurm_version: string | null;
  problems: string[];
  nodes: NodeStatus[];
  upgrade: Upgrade | null;
  repair_mode: string;
  breaker: Breaker;
}

export interface Action {
  name: string;
  role: Role;
  destructive: boolean;
  available: boolean;
  reason: string | null;
  remedy: string | null;
}

export interface JournalEntry {
  id: number;
  time: Time;
  kind: string;
  node: string | null;
  text: string;
}

export interface Job {
  id: string;
  user: string;
  name?: string;
  state?: string;
  nodes?: string | null;
  time_limit?: string | null;
}

export interface QueuedJob extends Job {
  partition: string;
  state: string;
  reason: string | null;
  note: string | null;
  node_count: number;
  submitted: Time | null;
  started: Time | null;
}

export interface Check {
  name: string;
  status: string;
  detail: string;
  fault?: string;
  action?: string;
  value?: number;
}

export interface Evidence {
  time: Time;
  image: string | null;
  os_release: string | null;
  kernel: string | null;
  slurm_version: string | null;
  checks: Check[];
}

export interface Upgrade {
  id: number;
  state: string;
  ended: boolean;
  needs_person: boolean;
  why: string | null;
  trouble: string | null;
  turned_by_fault: boolean;
  pool: string;
  version: string;
  pace: string;
  budget: number;
  ticket: string | null;
  started_at: Time;
  ended_at: Time | null;
  waiting_job: string | null;
  counts: Record<string, number> & { total: number };
}

export interface Member {
  vm_id: string;
  name: string;
  image: string | null;
  state: string;
  step: string | null;
  why: string | null;
  canary: boolean;
}

export interface Timeline {
  nodes: {
    name: string;
    steps: { step: string; time: Time; text: string }[];
    jobs: { id: string; user: string; name: string; started: Time; ended: Time | null }[];
  }[];
}

export interface Outlook {
  finish_hours: number | null;
  lost_node_hours: number;
  lost_gpu_hours: number | null;
  cost: number | null;
  peak_unavailable: number;
}

export interface Forecast {
  unavailable?: string;
  expected?: Outlook;
  worst?: Outlook | null;
  unbounded_by?: string | null;
}

/** What a dry run says. */
export interface Plan {
  changes?: string[];
  warnings?: (Finding | string)[];
  refusals?: (Finding | string)[];
  /** They stop it unless it is forced. */
  obstacles?: string[];
  /** Bare ids if `changes` already names them. */
  jobs?: (Job | string)[];
  resources?: { kind: string; name: string; action: string }[];
  remains?: { kind: string; name: string; note: string | null }[];
  quota?: { name: string; least: number; most: number; free: number | null }[];
  cost?: { text?: string } | null;
  needless?: boolean;
  id?: number | string;
  vms?: unknown;
  keys?: unknown;
}

export interface UpgradePlan extends Plan {
  target?: { image: string; version: string };
  current?: { image: string; nodes: string }[];
  budget?: number;
  upgrades?: number;
  nothing_to_do?: boolean;
  nodes?: { name: string; action: string; canary: boolean; note: string | null }[];
  pending_changes?: { change: string; nodes: string }[];
  disk?: {
    places: { node: string; path: string; bytes: number }[];
    packages: { name: string; nodes: string }[];
  };
  forecast?: Forecast | null;
  requeues?: { jobs: Job[] } | null;
  forecasts?: Record<string, Forecast | null>;
}

export interface UpgradeRecord {
  asked_by: string;
  approved_by: string | null;
  forecast: Forecast | null;
  outcome: Outlook;
  nodes: {
    name: string;
    canary: boolean;
    before: Evidence | null;
    after: Evidence | null;
    pit_stops: {
      purpose: string;
      after: Evidence | null;
      at_failure: Evidence | null;
      failure: { check: string; detail: string } | null;
    }[];
  }[];
}

export interface Repair {
  id: number;
  node: string;
  cause: string;
  asked_by: string | null;
  check: string | null;
  detail: string | null;
  fault: string | null;
  action: string | null;
  stage: string;
  result: string | null;
  why: string | null;
  done: string[];
  started: Time;
  ended: Time | null;
}

export interface FailedJob {
  job: string;
  name: string | null;
  user: string | null;
  state: string | null;
  nodes: string | null;
  step: string;
  fault: string | null;
  culprit: string | null;
  finding: string | null;
  action: string | null;
  requeued: boolean | null;
  time: Time;
}

export interface Repairs {
  mode: string;
  breaker: Breaker;
  repairs: Repair[];
  observed: Repair[];
  ended: Repair[];
  sick: { node: string; trouble: string; since: Time | null }[];
  lemons: { node: string; host: string | null; users: string[] }[];
}

export interface HistoryEntry {
  time: Time;
  kind: string;
  repair?: Repair;
  job?: FailedJob;
  upgrade?: { purpose: string; image: string; result: string | null; why: string | null };
}

export interface NodeDetail {
  evidence: Evidence | null;
  stages: Stage[];
  jobs: Job[];
  xids: { time: Time; text: string }[];
}

export interface Gpu {
  index: number;
  name: string | null;
  utilization: number | null;
  memory_used_mib: number | null;
  memory_total_mib: number | null;
  temperature: number | null;
}

export interface ImageFamily {
  family: string;
  error: string | null;
  versions: {
    version: string;
    image: string;
    latest: boolean;
    offered: boolean;
    used_by: string[];
  }[];
}

/** An exact decimal, or null if it is unknown. */
export type Money = string | null;

export interface Usage {
  vm_seconds: number;
  cost: Money;
}

export interface Cost {
  currency: string;
  since: Time | null;
  hourly: Money;
  spent: Money;
  lost_to_upgrades: Usage;
  lost_to_repairs: Usage;
  pools: {
    name: string;
    size: string | null;
    spot: boolean;
    vms: number;
    price: Money;
    hourly: Money;
    spent: Money;
    used: Usage;
    lost_to_upgrades: Usage;
    lost_to_repairs: Usage;
  }[];
  commitment: { term: string; price: Money; outcome: string; ends: Time; unused: Money } | null;
  notes: string[];
}

/** A cluster file as JSON, in which every value is text. */
export type Definition = string | Definition[] | { [key: string]: Definition | undefined };

export interface Partition {
  name: string;
  nodes: string;
  node_count: number;
  cores: number;
  busy_cores: number;
}

export interface Slurm {
  slurm_conf: string;
  partitions: { name: string; default: boolean; options: string }[];
}

export interface PublicKey {
  fingerprint: string;
  comment: string;
}

export interface User {
  name: string;
  uid: number;
  home: string;
  sudo: boolean;
  revoked: boolean;
  public_keys: PublicKey[];
}

/** What a request that was carried out may have to add. */
export interface Reply {
  left_behind?: string[];
  machines?: { name: string; failure: string | null }[];
  nodes?: { name: string; result: string; note: string | null; checks: Check[] }[];
}
