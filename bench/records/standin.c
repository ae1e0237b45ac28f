/* records-standin - ssh, the agent behind it and Slurm's commands, over the table in $RECORDS
 *
 * It is whichever command a link to it is named for. An upgrade runs it a hundred thousand times,
 * so it is static and starts in half a millisecond.
 */
#include "standin.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

const char *option(char **args, const char *prefix)
{
    for (; *args; args++) {
        if (g_str_has_prefix(*args, prefix))
            return *args + strlen(prefix);
    }
    return NULL;
}

int refuse(void)
{
    fputs("these machines are only records\n", stderr);
    return 1;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    static const struct {
        const char *name;
        CommandFn *run;
    } COMMANDS[] = {{"ssh", run_ssh},        {"scontrol", run_scontrol}, {"sinfo", run_sinfo},
                    {"squeue", run_squeue},  {"sbatch", run_sbatch},     {"scancel", run_scancel},
                    {"records-set", run_set}};
    const char *folder = getenv("RECORDS");

    for (size_t i = 0; folder && i < G_N_ELEMENTS(COMMANDS); i++) {
        if (strcmp(basename(argv[0]), COMMANDS[i].name) != 0)
            continue;

        Table table = table_open(folder, 0);

        table_lock(&table);

        int status = COMMANDS[i].run(&table, argv + 1);

        table_unlock(&table);
        return status;
    }
    return refuse();
}
