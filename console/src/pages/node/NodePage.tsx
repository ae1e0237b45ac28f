import { nodeOperations } from "../../actions/nodeOperations";
import { OperationButton, OperationMenu } from "../../actions/offers";
import { JOB_COLUMNS } from "../../actions/PlanView";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import { useMay } from "../../api/session";
import type { NodeDetail, NodeStatus, Status } from "../../api/types";
import { STATE, healthLook, stateLook } from "../../lib/looks";
import { useTitle } from "../../lib/router";
import { Empty, Facts, Loaded, Panel } from "../../ui/layout";
import { Badge, Prose } from "../../ui/marks";
import { Table } from "../../ui/Table";
import { BootStages, Checks, Xids } from "./Evidence";
import { History } from "./History";
import { Gpus, Logs } from "./Readings";

function Heading({ cluster, node }: { cluster: string; node: NodeStatus }) {
  const { drain, resume, reboot, reimage, ...more } = nodeOperations(node.name);

  return (
    <header>
      <h2 class="large">{node.name}</h2>
      <Badge look={stateLook(node)} />
      {node.vm_id && <Badge look={healthLook(node)} />}
      <div class="tools">
        {[drain, resume, ...(node.vm_id ? [reboot, reimage] : [])].map((operation) => (
          <OperationButton key={operation.path} cluster={cluster} operation={operation} />
        ))}
        {node.vm_id && (
          <OperationMenu
            cluster={cluster}
            title="More"
            name={`More actions on ${node.name}`}
            entries={Object.values(more)}
          />
        )}
      </div>
    </header>
  );
}

function Running({ status, node }: { status: Status; node: NodeStatus }) {
  const cluster = status.name;
  const detail = useLive<NodeDetail>(clusterPath(cluster, "/nodes/detail", { node: node.name }), {
    restMs: 500,
    pollMs: 30_000,
  });
  const mayReadLogs = useMay()("operator");
  const answers = stateLook(node) !== STATE.service && stateLook(node) !== STATE.booting;
  const evidence = detail.data?.evidence;

  return (
    <>
      <section class="panel" aria-label={node.name}>
        <Heading cluster={cluster} node={node} />
        {node.note && (
          <p class="padded tight" role="status">
            <Prose text={node.note} />
          </p>
        )}
        <Facts
          facts={{
            Pool: node.pool,
            "In Slurm": node.slurm_state,
            "Busy cores": node.cores ? `${node.busy_cores} of ${node.cores}` : null,
            Image: node.image,
            "OS release": evidence?.os_release,
            Kernel: evidence?.kernel,
            Address: node.address,
            Instance: `${node.instance_id} of ${node.scale_set}`,
            "Physical host": node.host,
            "VM id": node.vm_id,
          }}
        />
      </section>
      <Loaded from={detail}>
        {({ evidence, jobs, stages, xids }) => (
          <div class="columns">
            <Checks evidence={evidence} />
            <div>
              <Panel title="Jobs">
                <Table
                  name="Jobs"
                  rows={jobs}
                  columns={JOB_COLUMNS.filter(({ title }) => title !== "Nodes")}
                  pageRows={10}
                  empty={<Empty title="No job is running here" />}
                />
              </Panel>
              {!!node.gpus && answers && <Gpus cluster={cluster} node={node.name} />}
              {(!!node.gpus || xids.length > 0) && <Xids past={xids} evidence={evidence} />}
              {status.managed && <BootStages stages={stages} />}
              <History cluster={cluster} node={node.name} />
            </div>
          </div>
        )}
      </Loaded>
      {mayReadLogs && <Logs cluster={cluster} node={node.name} />}
    </>
  );
}

export function NodePage({ status, name }: { status: Status; name: string }) {
  const node = status.nodes.find((one) => one.name === name);
  useTitle(name, status.name);

  if (node?.vm_id) return <Running status={status} node={node} />;
  return (
    <>
      <section class="panel" aria-label={name}>
        {node && <Heading cluster={status.name} node={node} />}
        <Empty title={`${name} has no VM at present`}>
          {node?.note && <Prose text={node.note} />}
        </Empty>
      </section>
      <History cluster={status.name} node={name} />
    </>
  );
}
