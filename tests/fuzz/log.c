/* A libFuzzer target: any bytes as an engine's log. */
#include "probes/log/log.h"

#include "base/text.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <string.h>

/* What was read must make a record that reads back the same. */
static void hold_to_record(ll_arena *arena, const ll_engine_run *run)
{
    ll_status status = LL_OK;
    json_t *record = NULL, *again = NULL;
    if (ll_json_keep(&record, arena, ll_run_encode(run)))
        abort();
    ll_engine_run decoded = ll_field_run(ll_fields_of(&status, record), arena);
    if (status || ll_json_keep(&again, arena, ll_run_encode(&decoded)) || !json_equal(record, again))
        abort();
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_span text;
    ll_engine_runs runs;
    if (ll_log_clean(&text, arena, input) != LL_OK)
        return;
    if (!ll_is_utf8(text) || strlen(text.data) != text.size || strchr(text.data, '\x1B'))
        abort();
    if (ll_log_read(&runs, arena, text) == LL_OK)
        LL_EACH (run, runs)
            hold_to_record(arena, run);
}
