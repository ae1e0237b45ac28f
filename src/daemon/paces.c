#include "daemon/paces.h"

static json_t *forecast_at(const Plan *plan, Pace pace)
{
    Plan trial = *plan;

    if (pace == plan->options.pace)
        return json_incref(plan->forecast);
    trial.forecast = NULL;
    trial.options.pace = pace;
    trial.options.max_wait_ms = trial.options.window_ms = 0;
    if (pace == PACE_WINDOW)
        trial.options.budget = (Budget){100, .percent = true};
    else if (plan->options.pace == PACE_WINDOW)
        trial.options.budget = plan->options.pool->max_unavailable;
    plan_forecast(&trial);
    return trial.forecast;
}

json_t *paces_compare(const Plan *plan)
{
    json_t *forecasts = json_object();

    for (Pace pace = 0; PACE_NAMES[pace]; pace++) {
        json_t *forecast = plan->forecast ? forecast_at(plan, pace) : NULL;

        json_object_set_new(forecasts, PACE_NAMES[pace], forecast ? forecast : json_null());
    }
    return forecasts;
}
