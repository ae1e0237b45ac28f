// The keys that most cluster files have. docs/managed-file.md has them all.
import type { Definition } from "../../api/types";
import { type Path, valueAt, withValue } from "../../lib/definition";
import { Field, type FieldSpec } from "../../ui/controls";

type Spec = FieldSpec & { path: string };

const SITE_DEFAULT = "the site’s default";

const CLUSTER_FIELDS: Spec[] = [
  { path: "name", label: "Name", required: true },
  { path: "azure.location", label: "Region", placeholder: SITE_DEFAULT },
  { path: "image", label: "Image", placeholder: "publisher:offer:sku:version" },
  { path: "scheduler.size", label: "Scheduler’s size" },
  { path: "login.size", label: "Login nodes’ size", placeholder: "no login nodes" },
  { path: "slurm.accounting", label: "Accounting", options: ["", "none", "local", "mysql"] },
  { path: "admin.keys", label: "Administrators’ public keys", kind: "lines", hint: "One a line." },
];
const POOL_FIELDS: Spec[] = [
  { path: "name", label: "Pool’s name", required: true },
  { path: "kind", label: "Kind", options: ["", "hpc", "htc", "gpu"] },
  { path: "size", label: "VM size", required: true },
  { path: "min_nodes", label: "Least nodes", kind: "number", placeholder: "0" },
  { path: "max_nodes", label: "Most nodes", kind: "number" },
  { path: "idle_time", label: "Idle time", placeholder: "5m" },
  { path: "spot", label: "Spot VMs", kind: "flag" },
];
const FIXED_SIZE: Spec = { path: "nodes", label: "Nodes", kind: "number" };

export const BLANK: Definition = {
  name: "",
  image: "microsoft-dsvm:ubuntu-hpc:2204:latest",
  scheduler: { size: "Standard_D4s_v5" },
  login: { size: "Standard_D4s_v5" },
  pools: [{ name: "hpc", kind: "hpc", size: "Standard_HB120rs_v3", max_nodes: "4" }],
};

export function ClusterForm(props: { value: Definition; onChange: (value: Definition) => void }) {
  const { value: definition, onChange } = props;
  const pools = (valueAt(definition, ["pools"]) ?? []) as Definition[];
  const setPools = (list: Definition[]) => onChange(withValue(definition, ["pools"], list));

  function field({ path: dotted, ...spec }: Spec, under: Path = []) {
    const path = [...under, ...dotted.split(".")];
    const value = (valueAt(definition, path) ?? "") as string | string[];
    const set = (text: string) =>
      onChange(withValue(definition, path, spec.kind === "lines" ? text.split("\n") : text));
    return <Field key={dotted} {...spec} value={[value].flat().join("\n")} onChange={set} />;
  }
  const fieldsOf = (pool: Definition) =>
    valueAt(pool, ["nodes"]) === undefined
      ? POOL_FIELDS
      : [...POOL_FIELDS.filter(({ path }) => !path.endsWith("_nodes")), FIXED_SIZE];

  return (
    <>
      <div class="fields">{CLUSTER_FIELDS.map((spec) => field(spec))}</div>
      {pools.map((pool, i) => (
        <fieldset key={i} class="group">
          <legend>Pool {i + 1}</legend>
          <div class="fields">{fieldsOf(pool).map((spec) => field(spec, ["pools", i]))}</div>
          {pools.length > 1 && (
            <button
              type="button"
              class="small"
              onClick={() => setPools(pools.filter((_, j) => j !== i))}
            >
              Remove pool {i + 1}
            </button>
          )}
        </fieldset>
      ))}
      <p>
        <button type="button" onClick={() => setPools([...pools, { name: "", kind: "htc" }])}>
          Add a pool
        </button>
      </p>
    </>
  );
}
