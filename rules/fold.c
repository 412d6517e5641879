#include "rules/fold.h"

#include "base/text.h"
#include "rules/admission.h"
#include "rules/contracts.h"
#include "rules/model/notes.h"
#include "rules/questions.h"
#include "rules/rehearsals.h"
#include "rules/row_devices.h"
#include "rules/screening.h"

#include <string.h>

static void find_gaps(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    if (checkpoint->kind == LL_CHECKPOINT_UNRECORDED)
        LL_PUSH(arena, row->gaps,
                (ll_gap){"checkpoint",
                         ll_format(arena, "'%s' is not a path here, and the ledger has no record of it.",
                                   ll_checkpoint_label(arena, checkpoint)),
                         ll_format(arena, "loadline census %s", ll_checkpoint_argument(arena, checkpoint))});
    if (row->runtime.kind != LL_RUNTIME_UNRECORDED)
        return;
    const char *given = ll_shell_word(arena, row->runtime.given);
    ll_release release = ll_release_spelled(arena, row->runtime.given);
    LL_PUSH(arena, row->gaps,
            (ll_gap){
                "runtime",
                ll_format(
                    arena, "The ledger has no record of the runtime '%s'. To ask about a stock release, write %s@%s%s.",
                    row->runtime.given, ll_engines[release.server]->name, release.version ? release.version : "VERSION",
                    row->runtime.tagged ? ", or give --trust-tags for the one in a container's tag" : ""),
                ll_matches_any(arena, row->runtime.given, "/* .* ~*")
                    ? ll_format(arena, "loadline add runtime %s --name %s", given, given)
                    : ll_format(arena, "docker inspect %s | loadline add runtime -", given)});
}

/* A file's absence decides nothing by itself (rule 5), but a gate should not pass on it. */
static void doubt_engine(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    bool measured = false, found = false;
    LL_EACH (fact, evidence->runtimes) {
        if (fact->strength != LL_MEASURED || !ll_runtime_binds(&fact->digests, &row->runtime.digests))
            continue;
        measured = true;
        found |= fact->version || ll_digest_is_set(&fact->python_source);
    }
    if (measured && !found && ll_engines[row->candidate->options.server]->is_probed)
        LL_PUSH(arena, row->warnings,
                (ll_warning){LL_WARN_ENGINE_ABSENT,
                             "No vLLM was found in this runtime. For another engine, paste its command after --.",
                             .would_refuse = true});
}

/* Why the engine might never open these files, or NULL. */
static const char *doubt_about_files(const ll_row *row)
{
    const char *format = row->candidate->options.load_format;
    if (format && !ll_equal(format, "auto") && !ll_equal(format, "hf") && !strstr(format, "safetensors") &&
        !ll_equal(format, "runai_streamer"))
        return "this --load-format may not read that file";
    LL_EACH (name, row->candidate->checkpoint.manifest.set_aside)
        if (ll_starts_with(*name, "consolidated") && (!format || ll_equal(format, "auto")))
            return "some releases load the consolidated files beside it instead";
    return NULL;
}

static ll_status check_files(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    ll_causes damage = {0};
    LL_TRY(ll_notes_require_whole(arena, checkpoint));
    LL_TRY(ll_damage_causes(&damage, arena, checkpoint));
    LL_EACH (cause, damage) {
        if (doubt_about_files(row))
            ll_warn_instead(&row->warnings, arena, cause, doubt_about_files(row));
        else
            LL_PUSH(arena, row->causes, *cause);
    }
    return LL_OK;
}

static ll_status consider_offload(ll_row *row, ll_arena *arena)
{
    const ll_experts *experts = &row->contents.experts;
    ll_maybe size = ll_expert_size(experts);
    bool undefined = false;
    if (!row->device)
        return LL_OK;
    row->offload.distinct_host_tier = !row->device->unified_memory;
    if (experts->layers && experts->active)
        row->offload.visits = ll_some(ll_mul(&undefined, experts->layers, experts->active));
    if (row->offload.visits.known && size.known)
        row->offload.all_miss_bytes_per_token = ll_some(ll_mul(&undefined, row->offload.visits.value, size.value));
    if (row->device->unified_memory && ll_or(row->candidate->options.cpu_offload_bytes, 0))
        ll_warn(&row->warnings, arena, LL_WARN_NO_DISTINCT_HOST_TIER,
                "On %s the host's memory is the device's own pool, so --cpu-offload-gb frees none of it.",
                row->device->name);
    return ll_bytes_status(undefined, "the most bytes copied per token");
}

static void cite(ll_row *row, ll_arena *arena)
{
    LL_EACH (cause, row->causes) {
        if (cause->code != LL_TOPOLOGY_HAS_NO_RANKS && cause->code != LL_TOO_FEW_DEVICES)
            LL_EACH (id, row->candidate->checkpoint.evidence)
                ll_digests_add(&cause->evidence, arena, id);
        if (row->device && cause->code != LL_CHECKPOINT_DAMAGED && cause->code != LL_TENSOR_TYPE_UNSUPPORTED)
            LL_EACH (id, row->device->evidence)
                ll_digests_add(&cause->evidence, arena, id);
    }
}

static ll_standing standing_of(const ll_row *row)
{
    if (row->causes.count)
        return LL_REFUSED_STRUCTURALLY;
    LL_EACH (finding, row->findings)
        if (ll_finding_rules_out(finding))
            return LL_MEASURED_INCOMPATIBLE;
    return row->gaps.count ? LL_MODELING_REQUIRED : LL_CALIBRATION_REQUIRED;
}

static ll_status derive_contents(ll_row *row, ll_arena *arena, ll_groundwork *shared)
{
    const ll_candidate *candidate = row->candidate;
    if (!shared)
        return ll_contents_derive(&row->contents, arena, &candidate->checkpoint, candidate->options.hf_overrides);
    LL_TRY(shared->derived ? LL_OK : ll_contents_derive(&shared->contents, arena, &candidate->checkpoint, NULL));
    shared->derived = true;
    row->contents = shared->contents;
    return LL_OK;
}

static void take_warnings(ll_row *row, ll_arena *arena)
{
    bool config_elsewhere = ll_settings_get(&row->candidate->options.given, "hf-config-path") != NULL;
    LL_EACH (warning, row->candidate->warnings)
        LL_PUSH(arena, row->warnings, *warning);
    if (row->candidate->trusted_image)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "The image %s is %s that its tag claims, as --trust-tags says.",
                          row->candidate->trusted_image,
                          row->runtime.version && strchr(row->runtime.version, '+') ? "a build of the release"
                                                                                    : "the stock release"));
    LL_EACH (warning, row->contents.warnings) {
        bool excused = config_elsewhere && warning->code == LL_WARN_NO_CONFIG;
        LL_PUSH(arena, row->warnings,
                (ll_warning){warning->code, warning->text, .would_refuse = warning->would_refuse && !excused});
    }
}

ll_status ll_fold(ll_row *out, ll_arena *arena, const ll_candidate *candidate, const ll_grounds *grounds)
{
    ll_groundwork *shared = candidate->options.hf_overrides ? NULL : grounds->shared;
    *out = (ll_row){.candidate = candidate, .rulebook = grounds->rulebook, .topology = candidate->topology};
    LL_TRY(derive_contents(out, arena, shared));
    LL_TRY(ll_runtime_resolve(&out->runtime, arena, grounds->evidence, candidate->runtime, candidate->assume,
                              grounds->at));
    take_warnings(out, arena);
    find_gaps(out, arena);
    doubt_engine(out, arena, grounds->evidence);
    LL_TRY(ll_row_devices_find(out, arena, grounds));
    LL_TRY(ll_split_resolve(&out->split, &candidate->options, ll_topology_devices(&out->topology)));

    LL_TRY(check_files(out, arena));
    LL_TRY(ll_row_devices_check(out, arena));
    LL_TRY(ll_laws_apply(out, arena, shared, grounds->surveying));
    LL_TRY(ll_contracts_apply(out, arena, grounds->evidence, doubt_about_files(out)));
    cite(out, arena);
    LL_TRY(ll_screening_take(out, arena, grounds));
    LL_TRY(consider_offload(out, arena));
    LL_TRY(ll_questions_ask(out, arena, grounds->evidence));
    LL_TRY(ll_admission_ask(out, arena, grounds->evidence, &grounds->rulebook->catalog, grounds->at));
    LL_TRY(ll_rehearsals_ask(out, arena, grounds->evidence));
    ll_row_devices_doubt_findings(out, arena);
    if (candidate->altered)
        ll_warn(&out->warnings, arena, LL_WARN_SUBJECT_ALTERED, "%s", candidate->altered);
    out->standing = standing_of(out);
    if (out->standing == LL_CALIBRATION_REQUIRED)
        LL_TRY(ll_obligations_find(out, arena, grounds->evidence, grounds->requirements, grounds->at));
    if (out->standing == LL_CALIBRATION_REQUIRED && out->served_at && !out->obligations.count && !candidate->altered)
        out->standing = LL_ADMITTED;
    return ll_arena_status(arena);
}
