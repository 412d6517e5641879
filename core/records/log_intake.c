#include "core/records/log_intake.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "core/resolve.h"
#include "ledger/carriers.h"
#include "probes/log/log.h"
#include "receipts/canonical.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/engine/release.h"
#include "rules/rulebook.h"

#include <string.h>

ll_status ll_log_file_read(ll_log_file *out, ll_arena *arena, const char *path)
{
    ll_span bytes;
    *out = (ll_log_file){.name = ll_equal(path, "-") ? "standard input" : path};
    LL_TRY(ll_file_read(&bytes, arena, path, LL_LOG_LIMIT));
    if (ll_starts_with(bytes.data, "\x1F\x8B") || ll_starts_with(bytes.data, "\x28\xB5\x2F\xFD"))
        return ll_fail(LL_EINVALID, "%s is compressed; unpack it into a pipe, and give - as the file", out->name);
    LL_TRY_IN(ll_log_clean(&out->text, arena, bytes), "%s", out->name);
    LL_TRY_IN(ll_log_read(&out->runs, arena, out->text), "%s", out->name);
    return LL_OK;
}

ll_status ll_log_file_require_runs(const ll_log_file *file)
{
    if (file->runs.count)
        return LL_OK;
    return ll_fail(LL_EINVALID, "%s %s; engines write to both standard output and standard error, so keep both",
                   file->name, file->text.size ? "has no line of vLLM, SGLang or llama.cpp's server" : "is empty");
}

static ll_status check_capacity(const ll_topology *topology, const ll_engine_run *run, ll_arena *arena)
{
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_rulebook_catalog(&catalog));
    const ll_device *device = ll_catalog_find(catalog, topology->device);
    uint64_t least =
        ll_max(ll_run_most(run, LL_FIGURE_WEIGHTS).range.low, ll_run_least(run, LL_FIGURE_TOTAL).range.low);
    /* These two count what is in the host's memory as well. */
    if (!device || ll_servers[run->server].rankless || ll_equal(run->device, "cpu") || least <= device->capacity.high)
        return LL_OK;
    return ll_fail(LL_EUSAGE, "the log shows %s on one device, more than %s has", ll_size_text(arena, least),
                   device->name);
}

/* What the user says may add to the log, but not gainsay it. */
static ll_status check_claims(const ll_run_report *said, const ll_engine_run *run, ll_arena *arena)
{
    ll_topology topology = {0};
    bool undefined = false;
    if (said->topology)
        LL_TRY(ll_topology_parse(&topology, arena, said->topology));
    uint64_t ranks = ll_mul(&undefined, ll_or(run->options.tp, 1), ll_or(run->options.pp, 1));
    if (topology.counted && ranks > ll_topology_devices(&topology))
        return ll_fail(LL_EUSAGE, "the log shows %s, more than --on %s has", ll_plural(arena, ranks, "rank"),
                       said->topology);
    if (said->topology)
        LL_TRY(check_capacity(&topology, run, arena));
    const char *server = ll_server_names[run->server];
    if (!said->runtime || !strchr(said->runtime, '@') || !ll_release_named(arena, said->runtime).version)
        return LL_OK;
    const char *version = strchr(said->runtime, '@') + 1;
    version += *version == 'v';
    /* A development build's version may say nothing of the release that it is closest to. */
    bool release = run->version && !strstr(run->version, "dev") && !strchr(run->version, '+');
    if (ll_release_named(arena, said->runtime).server != run->server || (release && !ll_equal(version, run->version)))
        return ll_fail(LL_EUSAGE, "the log is of %s%s%s, not of --runtime %s", server, run->version ? " " : "",
                       run->version ? run->version : "", said->runtime);
    return LL_OK;
}

/* Not an error: an override, or the engine's fallback, can rename an architecture. */
static void compare_architecture(const ll_checkpoint *checkpoint, const ll_engine_run *run, ll_arena *arena)
{
    ll_contents contents;
    if (run->architecture && ll_servers[run->server].package &&
        ll_contents_derive(&contents, arena, checkpoint, NULL) == LL_OK && contents.config.architecture &&
        !ll_equal(contents.config.architecture, run->architecture))
        ll_notice(ll_format(arena, "the log is of a %s, and --model is a %s; if that is a mistake, retract this record",
                            run->architecture, contents.config.architecture));
}

static ll_status identify_model(ll_run_report *said, ll_session *session, const ll_engine_run *run)
{
    ll_checkpoint checkpoint;
    ll_warnings warnings = {0};
    ll_status status = ll_resolve_model(&checkpoint, &warnings, session,
                                        &(ll_model_request){.model = said->model, .folder = ".", .at = ll_now()});
    if (status == LL_EUNREACHABLE)
        ll_notice(ll_format(session->arena, "only the name of --model is kept: %s", ll_error()));
    else if (status != LL_OK)
        return ll_wrap(status, "--model");
    if (status == LL_OK && checkpoint.kind == LL_CHECKPOINT_READ) {
        said->layout = checkpoint.manifest.layout;
        compare_architecture(&checkpoint, run, session->arena);
    }
    return LL_OK;
}

/* A restart loop says one thing many times, so only the last of those that read alike is kept. */
static ll_status gather(ll_logged_starts *entries, ll_arena *arena, const ll_run_report *report)
{
    ll_logged_start entry = {.report = *report, .starts = 1};
    ll_engine_run placeless = report->run;
    json_t *encoded = NULL;
    placeless.first_line = placeless.last_line = placeless.failure.line = 0;
    LL_TRY(ll_json_keep(&encoded, arena, ll_run_encode(&placeless)));
    LL_TRY(ll_canonical_digest(&entry.gist, arena, encoded));
    size_t kept = 0;
    LL_EACH (earlier, *entries)
        if (ll_digest_same(&earlier->gist, &entry.gist))
            entry.starts += earlier->starts;
        else
            entries->items[kept++] = *earlier;
    entries->count = kept;
    LL_PUSH(arena, *entries, entry);
    return ll_arena_status(arena);
}

static ll_status store(ll_logged_starts *entries, ll_session *session, ll_carrier log)
{
    LL_TRY(ll_carriers_put(session->arena, session->ledger, &(ll_carriers){&log, 1, 1}));
    LL_EACH (entry, *entries) {
        ll_record record;
        LL_TRY(ll_session_record(&record, &entry->added, session, ll_run_report_draft(&entry->report)));
        entry->id = record.id;
    }
    return LL_OK;
}

ll_status ll_run_reports_add(ll_logged_starts *out, ll_session *session, const ll_log_file *file, ll_run_report said)
{
    ll_engine_runs runs = file->runs;
    ll_carrier log = {.bytes = file->text};
    *out = (ll_logged_starts){0};
    LL_TRY(ll_log_file_require_runs(file));
    LL_TRY(ll_digest_of(&log.id, log.bytes));
    const char *model = NULL;
    LL_EACH (found, runs) {
        LL_TRY(check_claims(&said, found, session->arena));
        if (said.model && model && found->model && !ll_equal(model, found->model))
            return ll_fail(LL_EUSAGE, "the log has starts of both %s and %s, so one --model cannot be true of it",
                           model, found->model);
        model = found->model ? found->model : model;
    }
    if (said.model)
        LL_TRY(identify_model(&said, session, runs.items));
    said.log = log.id;
    LL_EACH (found, runs) {
        said.run = *found;
        LL_TRY(gather(out, session->arena, &said));
    }
    LL_TRY(ll_ledger_begin(session->ledger));
    return ll_ledger_end(session->ledger, store(out, session, log));
}
