#include "receipts/run_report.h"

ll_draft ll_run_report_draft(const ll_run_report *report)
{
    const char *name = report->model ? report->model : report->run.model;
    return (ll_draft){LL_KIND_RUN_REPORT, name ? name : ll_server_names[report->run.server], report->log,
                      json_pack("{so so so* so* so* so*}", "run", ll_run_encode(&report->run), "log",
                                ll_json_digest(&report->log), "model", ll_json_text(report->model), "topology",
                                ll_json_text(report->topology), "runtime", ll_json_text(report->runtime), "layout",
                                ll_json_digest(&report->layout))};
}

ll_status ll_run_report_decode(ll_run_report *out, ll_arena *arena, const json_t *predicate)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, predicate);
    *out = (ll_run_report){
        .run = ll_field_run(ll_field_object(fields, "run", LL_REQUIRED), arena),
        .log = ll_field_digest(fields, "log", LL_REQUIRED),
        .model = ll_field_text(fields, "model", LL_OPTIONAL),
        .topology = ll_field_text(fields, "topology", LL_OPTIONAL),
        .runtime = ll_field_text(fields, "runtime", LL_OPTIONAL),
        .layout = ll_field_digest(fields, "layout", LL_OPTIONAL),
    };
    return status == LL_OK ? ll_arena_status(arena) : status;
}
