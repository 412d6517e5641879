#include "rules/contracts.h"

#include "base/text.h"
#include "rules/contract_check.h"

typedef LL_LIST(const ll_contract *) contracts;

static int compare_records(const void *left, const void *right)
{
    const ll_contract *const *a = left, *const *b = right;
    return ll_digest_compare(&(*a)->record, &(*b)->record);
}

static bool covers(const ll_contract *contract, const ll_contents *contents)
{
    const ll_layout *layout = contents->census.layout;
    return contents->strength == LL_MEASURED && layout &&
           (ll_contract_covers(contract, layout->container, contents->config.architecture) ||
            ll_contract_covers(contract, layout->container, contents->config.model_type));
}

/* A contract says nothing of other models, so that is no refusal (rules 4 and 12). */
static const char *why_uncovered(ll_arena *arena, const contracts *bound, const ll_contents *contents)
{
    const char *architecture =
        contents->config.model_type ? contents->config.model_type : contents->config.architecture;
    ll_strings scopes = {0};
    if (contents->strength != LL_MEASURED || !contents->census.layout)
        return "its headers have not been read";
    LL_EACH (contract, *bound)
        LL_PUSH(arena, scopes,
                ll_format(arena, "%s in %s", ll_join(arena, &(*contract)->architectures, ", "),
                          ll_container_name((*contract)->container)));
    return ll_format(arena, "the runtime's owner has declared only for %s, and this is %s in %s",
                     ll_join(arena, &scopes, "; "), architecture ? architecture : "an unnamed architecture",
                     ll_container_name(contents->census.layout->container));
}

static void take_causes(ll_row *row, ll_arena *arena, const ll_causes *causes, const char *doubt)
{
    ll_strings told = {0};
    LL_EACH (cause, *causes) {
        if (ll_strings_have(&told, cause->text))
            continue;
        LL_PUSH(arena, told, cause->text);
        if (doubt)
            ll_warn_instead(&row->warnings, arena, cause, doubt);
        else
            LL_PUSH(arena, row->causes, *cause);
    }
}

/* Contracts that disagree about this checkpoint conflict, whichever came last (rule 9). */
static ll_status weigh(ll_finding *finding, ll_row *row, ll_arena *arena, const contracts *covering, const char *doubt)
{
    ll_strings against = {0}, others = {0};
    ll_causes causes = {0};
    const char *undeclared = NULL;
    uint64_t accepted = 0;
    LL_EACH (contract, *covering) {
        ll_contract_findings found;
        const char *id = ll_format(arena, "%.12s", (*contract)->record.hex);
        LL_TRY(ll_contract_check(&found, arena, *contract, &row->contents));
        ll_digests_add(&finding->evidence, arena, &(*contract)->record);
        ll_strings *side = found.causes.count ? &against : &others;
        LL_PUSH(arena, *side, id);
        LL_EACH (cause, found.causes)
            LL_PUSH(arena, causes, *cause);
        undeclared = undeclared ? undeclared : found.undeclared;
        accepted = ll_max(accepted, found.accepted);
    }
    finding->strength = LL_CITED;
    if (against.count && others.count) {
        finding->answer = LL_ANSWER_CONFLICT;
        finding->settle_with = "loadline retract ID";
        finding->detail = doubt =
            ll_format(arena, "contract %s refuses it and %s does not; retract the one that is wrong",
                      ll_join(arena, &against, ", "), ll_join(arena, &others, ", "));
    } else if (against.count) {
        finding->answer = LL_ANSWER_NO;
        finding->detail = ll_format(arena, "by its owner's contract %s", ll_join(arena, &against, ", "));
    } else if (undeclared) {
        finding->strength = LL_STRENGTH_NONE;
        finding->detail = ll_format(arena, "its contract says nothing of %s", undeclared);
    } else {
        finding->answer = LL_ANSWER_YES;
        finding->detail = ll_format(arena, "%s meet its owner's contract %s", ll_plural(arena, accepted, "tensor"),
                                    ll_join(arena, &others, ", "));
    }
    take_causes(row, arena, &causes, doubt);
    return LL_OK;
}

/* A rebuilt image inherits nothing (rule 2), but its owner may not know that the contract is gone. */
static void warn_if_lapsed(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    bool lapsed = false;
    LL_EACH (contract, evidence->contracts)
        LL_EACH (binding, evidence->bindings)
            lapsed |= binding->what == LL_NAMES_RUNTIME && ll_equal(binding->name, row->runtime.given) &&
                      ll_runtime_binds(&contract->runtime, &binding->runtime);
    if (lapsed)
        ll_warn(&row->warnings, arena, LL_WARN_CONTRACT_LAPSED,
                "Another runtime of this name has a loader contract, and this one has none, so no tensor was checked. "
                "Its owner can run: loadline declare FILE --runtime %s",
                ll_shell_word(arena, row->runtime.given));
}

ll_status ll_contracts_apply(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const char *doubt)
{
    ll_finding finding = {.question = LL_Q_LOADER_ACCEPTS, .text = "the runtime's loader reads these tensors"};
    contracts bound = {0}, covering = {0};
    LL_EACH (contract, evidence->contracts)
        if (row->runtime.kind == LL_RUNTIME_RECORDED && ll_runtime_binds(&contract->runtime, &row->runtime.digests))
            LL_PUSH(arena, bound, contract);
    if (!bound.count) {
        warn_if_lapsed(row, arena, evidence);
        return LL_OK;
    }
    LL_SORT(bound, compare_records);
    LL_EACH (contract, bound)
        if (covers(*contract, &row->contents))
            LL_PUSH(arena, covering, *contract);
    if (covering.count)
        LL_TRY(weigh(&finding, row, arena, &covering, doubt));
    else
        finding.detail = why_uncovered(arena, &bound, &row->contents);
    LL_PUSH(arena, row->findings, finding);
    return ll_arena_status(arena);
}
