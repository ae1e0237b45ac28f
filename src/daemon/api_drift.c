/* Drift, on the word of the guests themselves. */
#include "daemon/api.h"

#include "daemon/drift.h"
#include "daemon/observe.h"
#include "daemon/visit.h"

json_t *api_drift(Request *request, Error **err)
{
    Cluster *cluster = request->cluster;
    g_autoptr(GHashTable) survey = survey_new();

    if (!observe_thoroughly(cluster, err))
        return NULL;
    survey_running(cluster, survey, 0);
    return drift_report(cluster, survey, err);
}
