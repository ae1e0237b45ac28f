import { useCost } from "../../api/feeds";
import type { Cost, Money, Status, Usage } from "../../api/types";
import { money, number, sentence } from "../../lib/format";
import { Empty, Facts, Figure, Loaded } from "../../ui/layout";
import { Prose, When } from "../../ui/marks";
import { Table } from "../../ui/Table";

const vmHours = (usage: Usage) => number(usage.vm_seconds / 3600);

function Ledger({ cost }: { cost: Cost }) {
  const { commitment: plan } = cost;
  const amount = (value: Money) => money(value, cost.currency);
  const lost = (name: string, usage: Usage) => (
    <Figure name={name} value={amount(usage.cost)}>
      {vmHours(usage)} VM-hours
    </Figure>
  );

  return (
    <>
      <dl class="figures">
        <Figure name="An hour" value={amount(cost.hourly)}>
          {plan ? "on a committed plan" : "at the present size"}
        </Figure>
        <Figure name="Spent" value={amount(cost.spent)}>
          since <When time={cost.since} />
        </Figure>
        {lost("Lost to upgrades", cost.lost_to_upgrades)}
        {lost("Lost to repairs", cost.lost_to_repairs)}
      </dl>
      {plan && (
        <Facts
          facts={{
            "Committed plan": `${amount(plan.price)} for ${plan.term}`,
            "Term ends": <When time={plan.ends} />,
            Then: sentence(plan.outcome),
            Unused: amount(plan.unused),
          }}
        />
      )}
      <Table
        name="Cost by pool"
        rows={cost.pools}
        empty={<Empty title="No VM has run yet" />}
        columns={[
          { title: "Pool", value: (pool) => pool.name },
          {
            title: "VM size",
            value: ({ size, spot }) => (size && spot ? `${size} (Spot)` : size),
            style: "wide",
          },
          { title: "VMs", value: (pool) => pool.vms, style: "number" },
          { title: "Price", cell: (pool) => amount(pool.price), style: "minor number" },
          { title: "An hour", cell: (pool) => amount(pool.hourly), style: "number" },
          { title: "VM-hours", cell: (pool) => vmHours(pool.used), style: "minor number" },
          {
            title: "In upgrades",
            cell: (one) => vmHours(one.lost_to_upgrades),
            style: "minor number",
          },
          {
            title: "In repairs",
            cell: (one) => vmHours(one.lost_to_repairs),
            style: "minor number",
          },
          { title: "Spent", cell: (pool) => amount(pool.spent), style: "number" },
        ]}
      />
      <div class="notes">
        {cost.notes.map((note) => (
          <p key={note}>
            <Prose text={note} />
          </p>
        ))}
      </div>
    </>
  );
}

export const CostTab = ({ status }: { status: Status }) => (
  <Loaded from={useCost(status.name)}>{(cost) => <Ledger cost={cost} />}</Loaded>
);
