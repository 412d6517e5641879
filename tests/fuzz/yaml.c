/* A libFuzzer target: any bytes as a deployments, Kubernetes, Compose or policy file. */
#include "deploy/yaml.h"

#include "core/policy.h"
#include "deploy/request.h"
#include "receipts/canonical.h"
#include "tests/fuzz/support/sandbox.h"

/* JSON is YAML, and means the same. */
static void hold_to_json(ll_arena *arena, const json_t *value)
{
    ll_span text, again;
    json_t *read = NULL;
    if (ll_canonical(&text, arena, value) == LL_OK && ll_json_parse(&read, arena, text) == LL_OK &&
        (ll_yaml_parse(&read, arena, text) || ll_canonical(&again, arena, read) || strcmp(text.data, again.data) != 0))
        abort();
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_deployments asked;
    ll_policy policy;
    json_t *value = NULL;
    if (ll_yaml_parse(&value, arena, enter_sandbox(arena, input)) == LL_OK) {
        hold_to_json(arena, value);
        ll_policy_load(&policy, arena, own_file);
    }
    if (ll_deployments_load(&asked, arena, &(ll_overrides){0}, own_file) != LL_OK)
        return;
    if (!asked.rows.count) /* evaluating nothing is never a pass */
        abort();
    LL_EACH (row, asked.rows)
        if (ll_request_options(&(ll_options){0}, arena, row) == LL_OK && !row->model)
            abort();
}
