/* What a cluster costs, and committed plans. */
#include "cli/cli.h"

#include "cli/output.h"
#include "core/money.h"

static struct {
    char *term, *price, *renewal;
    gboolean forfeit;
} flags;

static Money money_at(const json_t *object, const char *path)
{
    return money_read(json_text_at(object, path));
}

static char *hours_of(const json_t *usage)
{
    return g_strdup_printf("%.2f", (double)json_int_at(usage, "vm_seconds") / 3600);
}

/* "12.50 USD", or "unknown, and at least 3.00 USD". */
static char *total_of(const json_t *reply, const char *name)
{
    g_autofree char *floor_name = g_strconcat(name, "_at_least", NULL);
    Money all = money_at(reply, name), known = money_at(reply, floor_name);
    g_autofree char *amount = money_brief(all == MONEY_UNKNOWN ? known : all);

    if (all == MONEY_UNKNOWN && known <= 0)
        return g_strdup("unknown");
    return g_strdup_printf("%s%s %s", all == MONEY_UNKNOWN ? "unknown, and at least " : "", amount,
                           shown(reply, "currency"));
}

static void add_pool(Table *table, const json_t *pool)
{
    g_autofree char *size =
        g_strconcat(shown(pool, "size"), json_bool_at(pool, "spot") ? " Spot" : NULL, NULL);
    g_autofree char *vms = g_strdup_printf("%d", (int)json_int_at(pool, "vms"));
    g_autofree char *price = money_format(money_at(pool, "price"));
    g_autofree char *hourly = money_brief(money_at(pool, "hourly"));
    g_autofree char *hours = hours_of(json_at(pool, "used"));
    g_autofree char *upgrades = hours_of(json_at(pool, "lost_to_upgrades"));
    g_autofree char *repairs = hours_of(json_at(pool, "lost_to_repairs"));
    g_autofree char *spent = money_brief(money_at(pool, "spent"));

    table_row(table, shown(pool, "name"), size, vms, price, hourly, hours, upgrades, repairs, spent,
              NULL);
}

static void add_loss(Table *table, const char *label, const json_t *usage, const char *currency)
{
    Money cost = money_at(usage, "cost");
    g_autofree char *hours = hours_of(usage);
    g_autofree char *amount = money_brief(cost);
    g_autofree char *text =
        cost == MONEY_UNKNOWN
            ? g_strdup_printf("%s VM hours, at an unknown price", hours)
            : g_strdup_printf("%s VM hours, worth %s %s", hours, amount, currency);

    table_row(table, label, text, NULL);
}

static void show_commitment(const json_t *reply)
{
    const json_t *plan = json_at(reply, "commitment");
    g_autofree char *end = plan ? local_time(plan, "ends", "%F %T %Z") : NULL;

    if (plan)
        say("%s is committed for %s at %s %s, until %s. Then %s.", shown(reply, "cluster"),
            shown(plan, "term"), shown(plan, "price"), shown(reply, "currency"), end,
            shown(plan, "outcome"));
    else
        say("%s is on the hourly plan.", shown(reply, "cluster"));
}

static void show_totals(const json_t *reply)
{
    const char *currency = shown(reply, "currency");
    Money on_plans = money_at(reply, "spent_on_plans");
    g_autofree char *hourly = total_of(reply, "hourly");
    g_autofree char *spent = total_of(reply, "spent");
    g_autofree char *plans = money_brief(on_plans);
    g_autofree char *terms = g_strjoin(" ", plans, currency, NULL);
    g_autofree char *since = local_time(reply, "since", "Spent since %F %R");
    Table *table = table_new("", NULL);

    table_row(table, "An hour, now", hourly, NULL);
    table_row(table, since, spent, NULL);
    if (on_plans != 0)
        table_row(table, "Of that, on plans", terms, NULL);
    add_loss(table, "Lost to upgrades", json_at(reply, "lost_to_upgrades"), currency);
    add_loss(table, "Lost to repairs", json_at(reply, "lost_to_repairs"), currency);
    table_finish(table);
}

static void show_cost(const json_t *reply)
{
    Table *table = table_new("", "POOL\tSIZE\tVMS\tPRICE\tHOURLY\tHOURS\tUPGRADES\tREPAIRS\tSPENT");

    show_commitment(reply);
    say("%s", "");
    JSON_EACH (pool, json_at(reply, "pools"))
        add_pool(table, pool);
    table_finish(table);
    say("%s", "");
    show_totals(reply);
    say("%s", "");
    say_lines("", json_at(reply, "notes"));
}

static int command_cost(const Invocation *call, Error **err)
{
    return look(call, "/cost", show_cost, err);
}

static int command_commit(const Invocation *call, Error **err)
{
    bool has_terms = flags.term || flags.price;

    if (flags.forfeit && (has_terms || flags.renewal)) {
        error_set(err, ERR_INVALID, "End this plan first, and then commit to the next.",
                  "--forfeit goes with no term, price or renewal policy");
        return EXIT_USAGE;
    }
    const char *path = flags.forfeit                 ? "/commit/forfeit"
                       : flags.renewal && !has_terms ? "/commit/renewal"
                                                     : "/commit";
    g_autoptr(json_t) body =
        json_pack("{so so so sb}", "term", json_text(flags.term), "price", json_text(flags.price),
                  "renewal", json_text(flags.renewal), "forfeit", flags.forfeit);
    g_autoptr(json_t) reply = change(call, call->operands[0], path, body, show_changes, err);

    if (!reply)
        return EXIT_FAILED;
    if (call->options->json)
        say_json(reply);
    else if (!call->options->dry_run)
        show_commitment(reply);
    return EXIT_DONE;
}

static const GOptionEntry COMMIT_FLAGS[] = {
    VALUE("term", &flags.term, "DURATION", "How long it lasts, such as 30d"),
    VALUE("price", &flags.price, "AMOUNT", "What the whole cluster is charged for one term"),
    VALUE("renewal", &flags.renewal, "renew|hourly|delete",
          "What happens at the term's end; alone, it changes the present plan's"),
    SWITCH("forfeit", &flags.forfeit, "End the present plan now, and get nothing back"),
    {0},
};

const Command COST_COMMANDS[] = {
    {"cost", "CLUSTER", "json", command_cost,
     "Show the hourly rate, the spend by pool, and hours lost to upgrades and repairs", "lab"},
    {"cluster commit", "CLUSTER", CHANGING, command_commit,
     "Charge a fixed price for a term, in Pitcrew's own ledger",
     "lab --term 30d --price 900 --renewal hourly", COMMIT_FLAGS},
    {0},
};
