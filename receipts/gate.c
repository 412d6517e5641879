#include "receipts/gate.h"

#include "base/text.h"
#include "receipts/capability.h"

#include <inttypes.h>
#include <signal.h>

enum {
    SHORTEST_COMMIT = 40,
    MOST_SHOWN = 5,
    FIRST_SHELL_STATUS = 126, /* could not run it; 127, found none; and from 128, a signal */
    SHELL_SIGNAL = 128
};

static const char *const ending_names[] = {"lost", "exited", "signalled", "timed-out"};

static json_t *ending_json(ll_gate_ending ending)
{
    return json_pack("{ss so* so*}", "how", ending_names[ending.how], "status",
                     ending.how == LL_GATE_EXITED ? ll_json_integer(ending.code) : NULL, "signal",
                     ending.how == LL_GATE_SIGNALLED ? ll_json_integer(ending.code) : NULL);
}

static json_t *source_json(const ll_gate_run *run)
{
    if (!run->commit)
        return json_pack("{so}", "unknown", ll_json_text(run->no_commit));
    return json_pack("{ss so* so so}", "commit", run->commit, "folder", ll_json_text(run->folder), "dirty_count",
                     ll_json_integer(run->dirty_count), "dirty", ll_json_strings(&run->dirty));
}

static json_t *host_json(ll_arena *arena, const ll_gate_run *run)
{
    json_t *cards = json_array();
    LL_EACH (card, run->cards)
        cards = ll_json_push(cards, json_pack("{so ss*}", "name", ll_json_text(card->name), "capability",
                                              card->capability ? ll_capability_text(arena, card->capability) : NULL));
    return json_pack("{so so* so* so*}", "cards", cards, "unknown", ll_json_text(run->no_cards), "driver",
                     ll_json_text(run->driver), "visible", ll_json_text(run->visible));
}

ll_status ll_gate_draft(ll_draft *out, ll_arena *arena, const ll_gate_run *run)
{
    *out = (ll_draft){.kind = LL_KIND_GATE_RUN, .subject_name = run->name};
    LL_TRY(ll_digest_of(&out->subject, ll_span_of(run->name)));
    json_t *model = run->model ? json_pack("{so so*}", "path", ll_json_text(run->model), "sha256",
                                           ll_json_digest(&run->model_content))
                               : NULL;
    out->fields = json_pack("{so sb ss so so so* so so so so*}", "command", ll_json_text(run->command), "fail_first",
                            run->fail_first, "started_at", ll_time_text(arena, run->started_at), "milliseconds",
                            ll_json_decimal(run->milliseconds), "ending", ending_json(run->ending), "output",
                            ll_json_digest(&run->output), "omitted_bytes", ll_json_decimal(run->omitted_bytes),
                            "source", source_json(run), "host", host_json(arena, run), "model", model);
    return LL_OK;
}

static void read_source(ll_gate_run *out, ll_arena *arena, ll_fields source)
{
    out->commit = ll_field_text(source, "commit", LL_OPTIONAL);
    out->no_commit = ll_field_text(source, "unknown", out->commit ? LL_OPTIONAL : LL_REQUIRED);
    out->folder = ll_field_text(source, "folder", LL_OPTIONAL);
    out->dirty_count = ll_field_count(source, "dirty_count", out->commit ? LL_REQUIRED : LL_OPTIONAL).value;
    out->dirty = ll_field_strings(source, arena, "dirty");
    if (out->commit && !ll_is_hex(out->commit, SHORTEST_COMMIT, LL_DIGEST_LENGTH))
        ll_fields_reject(source, "'commit' must be a whole commit id");
}

static void read_host(ll_gate_run *out, ll_arena *arena, ll_fields host)
{
    const json_t *cards = ll_field_array(host, "cards", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(cards); i++) {
        ll_fields card = ll_fields_of(host.status, json_array_get(cards, i));
        LL_PUSH(arena, out->cards,
                (ll_gate_card){ll_field_text(card, "name", LL_REQUIRED),
                               ll_field_capability(card, "capability", LL_OPTIONAL)});
    }
    out->no_cards = ll_field_text(host, "unknown", out->cards.count ? LL_OPTIONAL : LL_REQUIRED);
    out->driver = ll_field_text(host, "driver", LL_OPTIONAL);
    out->visible = ll_field_text(host, "visible", LL_OPTIONAL);
}

ll_status ll_gate_decode(ll_gate_run *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate),
              ending = ll_field_object(fields, "ending", LL_REQUIRED),
              model = ll_field_object(fields, "model", LL_OPTIONAL);
    *out = (ll_gate_run){.name = record->subject_name,
                         .command = ll_field_text(fields, "command", LL_REQUIRED),
                         .fail_first = ll_field_flag(fields, "fail_first"),
                         .started_at = ll_field_time(fields, "started_at", LL_REQUIRED),
                         .milliseconds = ll_field_count(fields, "milliseconds", LL_REQUIRED).value,
                         .output = ll_field_digest(fields, "output", LL_OPTIONAL),
                         .omitted_bytes = ll_field_count(fields, "omitted_bytes", LL_OPTIONAL).value,
                         .model = ll_field_text(model, "path", model.object ? LL_REQUIRED : LL_OPTIONAL),
                         .model_content = ll_field_digest(model, "sha256", LL_OPTIONAL),
                         .record = record->id};
    out->ending.how = (unsigned)ll_field_choice(ending, "how", LL_REQUIRED, ending_names, LL_COUNT(ending_names));
    if (out->ending.how == LL_GATE_EXITED || out->ending.how == LL_GATE_SIGNALLED)
        out->ending.code =
            ll_field_count(ending, out->ending.how == LL_GATE_EXITED ? "status" : "signal", LL_REQUIRED).value;
    read_source(out, arena, ll_field_object(fields, "source", LL_REQUIRED));
    read_host(out, arena, ll_field_object(fields, "host", LL_REQUIRED));
    return status;
}

bool ll_gate_passed(const ll_gate_run *run)
{
    return run->ending.how == LL_GATE_EXITED && run->ending.code == 0;
}

static bool is_crash(uint64_t signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

static bool is_stop(uint64_t signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL;
}

bool ll_gate_failed(const ll_gate_run *run)
{
    uint64_t code = run->ending.code;
    if (run->ending.how != LL_GATE_EXITED)
        return run->ending.how == LL_GATE_SIGNALLED && is_crash(code);
    return code < FIRST_SHELL_STATUS ? code != 0 : code >= SHELL_SIGNAL && !is_stop(code - SHELL_SIGNAL);
}

const char *ll_gate_ending_text(ll_arena *arena, ll_gate_ending ending)
{
    if (ending.how == LL_GATE_EXITED)
        return ll_format(arena, "exited with status %" PRIu64, ending.code);
    if (ending.how == LL_GATE_SIGNALLED)
        return ll_format(arena, "was killed by signal %" PRIu64, ending.code);
    return ending.how == LL_GATE_TIMED_OUT ? "timed out" : "was cut off, and its exit status is lost";
}

const char *ll_gate_command_text(ll_arena *arena, const ll_strings *words)
{
    ll_strings quoted = {0};
    LL_EACH (word, *words)
        LL_PUSH(arena, quoted, ll_shell_word(arena, *word));
    return ll_join(arena, &quoted, " ");
}

const char *ll_gate_paths_text(ll_arena *arena, const ll_strings *paths, uint64_t count)
{
    ll_strings first = {paths->items, ll_min(paths->count, MOST_SHOWN), 0};
    const char *shown = ll_join(arena, &first, ", ");
    return count > first.count ? ll_format(arena, "%s and %" PRIu64 " more", shown, count - first.count) : shown;
}
