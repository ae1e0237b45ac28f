import { clusterOperations } from "../../actions/clusterOperations";
import { OperationButton } from "../../actions/offers";
import { clusterPath } from "../../api/client";
import { useLive } from "../../api/live";
import type { PublicKey, Status, User } from "../../api/types";
import { NOTHING } from "../../lib/format";
import { Empty, Loaded } from "../../ui/layout";
import { Word } from "../../ui/marks";
import { Table } from "../../ui/Table";

const PACING = { restMs: 3_000 };

const fingerprints = ({ public_keys }: User) =>
  public_keys.length > 0 ? (
    <pre>{public_keys.map((key) => key.fingerprint).join("\n")}</pre>
  ) : (
    NOTHING
  );

function People({ status }: { status: Status }) {
  const cluster = status.name;
  const users = useLive<{ users: User[] }>(clusterPath(cluster, "/users"), PACING);
  const admin = useLive<{ account: string; public_keys: PublicKey[] }>(
    clusterPath(cluster, "/keys"),
    PACING,
  );
  const { addUser, revokeUser, keys } = clusterOperations(status);
  const revoke = ({ name, revoked }: User) =>
    !revoked && (
      <OperationButton cluster={cluster} operation={revokeUser} values={{ name }} look="small" />
    );

  return (
    <>
      <div class="toolbar">
        <h3>Login users</h3>
        <div class="tools">
          <OperationButton cluster={cluster} operation={addUser} />
        </div>
      </div>
      <Loaded from={users}>
        {({ users }) => (
          <Table
            name="Login users"
            rows={users}
            rowKey={(user) => user.name}
            empty={<Empty title="No login users">Only the administrators can log in.</Empty>}
            columns={[
              { title: "User", value: (user) => user.name },
              {
                title: "State",
                cell: (user) => <Word word={user.revoked ? "revoked" : "active"} />,
              },
              { title: "UID", value: (user) => user.uid, style: "number" },
              { title: "Home", value: (user) => user.home, style: "minor mono" },
              { title: "Sudo", value: (user) => (user.sudo ? "Yes" : "No") },
              { title: "Keys", cell: fingerprints, style: "wide" },
              { title: "Actions", cell: revoke, style: "number" },
            ]}
          />
        )}
      </Loaded>
      <div class="toolbar">
        <h3>
          Administrators’ keys {admin.data && <span class="quiet">{admin.data.account}</span>}
        </h3>
        <div class="tools">
          <OperationButton cluster={cluster} operation={keys} />
        </div>
      </div>
      <Loaded from={admin}>
        {({ public_keys }) => (
          <Table
            name="Administrators’ keys"
            rows={public_keys}
            columns={[
              { title: "Fingerprint", value: (key) => key.fingerprint, style: "mono" },
              { title: "Comment", value: (key) => key.comment, style: "wide" },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}

export const Users = ({ status }: { status: Status }) =>
  status.managed ? (
    <People status={status} />
  ) : (
    <Empty title="Its owner keeps its users">
      Pitcrew manages accounts and keys only on clusters that it has created.
    </Empty>
  );
