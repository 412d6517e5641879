/* Each side's trail is flattened to entries with keys, and the entries that differ are the diff. */
#include "cli/trail/diff_standing.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/verdict.h"
#include "rules/engine/settings.h"

#include <string.h>

enum {
    COLUMN = 15
};

/* In the order in which they are shown: what was asked, what was concluded, and from what. */
typedef enum {
    SUBJECT,
    OPTION,
    NAME,
    CAUSE,
    GAP,
    QUESTION,
    OBLIGATION,
    WARNING,
    FIGURE,
    RECORD,
} topic;

static const char *const topic_names[] = {"subject",  "option",     "name",    "cause",  "unmodeled",
                                          "question", "obligation", "warning", "figure", "record"};

typedef struct {
    topic about;
    const char *key, *value;
    const ll_exhibit *exhibit; /* a record's alone */
    bool paired;
} entry;

typedef LL_LIST(entry) entries;

typedef struct {
    const entry *old, *new; /* one may be NULL */
} change;

/* One side of a pair. */
typedef struct {
    const ll_trail *trail; /* NULL for a row that was not judged */
    const char *name, *space, *title;
    ll_standing standing;
} side_row;

typedef LL_LIST(side_row) side_rows;

/* A row that only one side has is a pair too. */
typedef struct {
    const side_row *old, *new;
    LL_LIST(change) changes;
} pair;

typedef LL_LIST(pair) pairs;

static void add(entries *list, ll_arena *arena, topic about, const char *key, const char *value)
{
    LL_PUSH(arena, *list, (entry){.about = about, .key = key, .value = value});
}

/* As a launch records them, which leaves secrets out. */
static void add_options(entries *list, ll_arena *arena, const ll_profiles *profiles, const ll_options *options)
{
    ll_strings settings[2];
    ll_launch_settings(&settings[0], &settings[1], arena, profiles, options);
    add(list, arena, SUBJECT, "engine", ll_engines[options->server]->name);
    for (size_t i = 0; i < LL_COUNT(settings); i++)
        LL_EACH (setting, settings[i]) {
            int length = (int)strcspn(*setting, "=");
            add(list, arena, OPTION, ll_format(arena, "%s%.*s", i ? "" : "--", length, *setting),
                *setting + length + ((*setting)[length] != '\0'));
        }
}

static void add_names(entries *list, ll_arena *arena, const ll_trail *trail)
{
    const ll_row *row = trail->row;
    const char *model = ll_trail_model_name(arena, trail->request, row->candidate);
    LL_EACH (binding, trail->dossier.evidence.bindings)
        LL_EACH (id, row->runtime.evidence)
            if (ll_digest_same(id, &binding->record))
                add(list, arena, NAME, binding->name,
                    ll_format(arena, "runtime %.12s, from %s", ll_binding_target(binding)->hex,
                              ll_time_text(arena, binding->from)));
    if (model && row->candidate->checkpoint.revision)
        add(list, arena, NAME, model, ll_format(arena, "commit %s", row->candidate->checkpoint.revision));
}

static const char *with_strength(ll_arena *arena, const char *text, ll_strength strength)
{
    return strength ? ll_format(arena, "%s [%s]", text, ll_strength_name(strength)) : text;
}

static void add_findings(entries *list, ll_arena *arena, const ll_trail *trail)
{
    static const topic topics[] = {[LL_REASON_CAUSE] = CAUSE,
                                   [LL_REASON_GAP] = GAP,
                                   [LL_REASON_QUESTION] = QUESTION,
                                   [LL_REASON_OBLIGATION] = OBLIGATION,
                                   [LL_REASON_WARNING] = WARNING};
    LL_EACH (reason, trail->reasons) {
        /* These two count the records of a whole job, and the records are compared one by one. */
        if (ll_equal(reason->code, ll_warning_name(LL_WARN_UNTRUSTED_RECORDS)) ||
            ll_equal(reason->code, ll_warning_name(LL_WARN_UNREAD_RECORDS)))
            continue;
        add(list, arena, topics[reason->kind], reason->code,
            reason->answer
                ? ll_format(arena, "%s: %s", with_strength(arena, reason->answer, reason->strength), reason->text)
                : reason->text);
    }
    LL_EACH (owed, trail->row->obligations)
        if (!owed->required && !owed->waiver)
            add(list, arena, OBLIGATION, owed->code, owed->contested ? "in conflict" : "owed");
    LL_EACH (figure, trail->figures)
        add(list, arena, FIGURE, figure->label, with_strength(arena, ll_figure_text(arena, figure), figure->strength));
}

/* A retraction is told of with the record that it withdraws. */
static void add_records(entries *list, ll_arena *arena, const ll_trail *trail)
{
    ll_exhibits exhibits = ll_exhibits_by_time(trail->job->arena, &trail->exhibits);
    LL_EACH (exhibit, exhibits) {
        const char *part = with_strength(arena, "counts", exhibit->strength);
        LL_EACH (omission, trail->omissions)
            if (ll_digest_same(&omission->record, &exhibit->record.id))
                part = ll_format(arena, "did not count (%s): %s", ll_omission_names[omission->why], omission->text);
        if (exhibit->record.kind != LL_KIND_RETRACTION)
            LL_PUSH(arena, *list,
                    (entry){.about = RECORD,
                            .key = ll_format(arena, "%s", exhibit->record.id.hex),
                            .value = part,
                            .exhibit = exhibit});
    }
}

static entries flatten(ll_arena *arena, const ll_trail *trail)
{
    entries list = {0};
    LL_EACH (part, trail->subject)
        add(&list, arena, SUBJECT, part->part, with_strength(arena, part->text, part->strength));
    add_options(&list, arena, trail->job->rulebook->profiles, &trail->row->candidate->options);
    add_names(&list, arena, trail);
    add_findings(&list, arena, trail);
    add_records(&list, arena, trail);
    return list;
}

static const entry *take_partner(entry *one, entries *others, bool alike)
{
    LL_EACH (other, *others)
        if (!other->paired && other->about == one->about && ll_equal(other->key, one->key) &&
            (!alike || ll_equal(other->value, one->value))) {
            one->paired = other->paired = true;
            return other;
        }
    return NULL;
}

/* Equal entries go first, since several may share a key. */
static void compare(pair *rows, ll_arena *arena)
{
    entries old = flatten(arena, rows->old->trail), new = flatten(arena, rows->new->trail);
    LL_EACH (one, old)
        take_partner(one, &new, true);
    for (unsigned about = SUBJECT; about <= RECORD; about++) {
        LL_EACH (one, old)
            if (one->about == about && !one->paired)
                LL_PUSH(arena, rows->changes, (change){one, take_partner(one, &new, false)});
        LL_EACH (one, new)
            if (one->about == about && !one->paired)
                LL_PUSH(arena, rows->changes, (change){NULL, one});
    }
}

static side_rows rows_of(ll_arena *arena, const ll_diff_side *side)
{
    side_rows list = {0};
    LL_EACH (trail, side->trails)
        LL_PUSH(arena, list,
                (side_row){trail, trail->request->name, trail->request->space, ll_row_title(arena, trail->row),
                           trail->row->standing});
    LL_EACH (one, side->unjudged)
        LL_PUSH(arena, list,
                (side_row){
                    NULL, one->name, one->space,
                    ll_visible(arena, ll_format(arena, "%s: not checked: %s", ll_unjudged_title(arena, one), one->why)),
                    LL_MODELING_REQUIRED});
    return list;
}

static pairs pair_rows(ll_arena *arena, const ll_diff_side *old, const ll_diff_side *new)
{
    side_rows before = rows_of(arena, old), after = rows_of(arena, new);
    pairs list = {0};
    LL_EACH (row, before)
        LL_PUSH(arena, list, (pair){.old = row});
    LL_EACH (row, after) {
        pair *found = NULL;
        LL_EACH (rows, list)
            if (!found && !rows->new &&ll_equal(rows->old->name, row->name) && ll_equal(rows->old->space, row->space))
                found = rows;
        if (!found) {
            LL_PUSH(arena, list, (pair){.new = row});
            continue;
        }
        found->new = row;
        if (found->old->trail && row->trail)
            compare(found, arena);
    }
    return list;
}

static void item(ll_buffer *out, const char *label, const char *text)
{
    ll_print_item(out, label, COLUMN, ll_visible(out->arena, text));
}

static const char *shown_value(const entry *one)
{
    return one->about == OBLIGATION ? ll_plain_label(one->value) : one->value;
}

static void print_change(ll_buffer *out, const change *one)
{
    const entry *either = one->new ? one->new : one->old;
    const ll_record *record = either->exhibit ? &either->exhibit->record : NULL;
    item(out, ll_plain_label(topic_names[either->about]),
         record ? ll_format(out->arena, "%s %.12s, observed %s, signed by %s", ll_kind_about(record->kind)->name,
                            record->id.hex, ll_time_text(out->arena, record->observed_at),
                            ll_exhibit_signer(either->exhibit))
         : either->about == FIGURE ? ll_plain_label(either->key)
                                   : either->key);
    if (one->old)
        item(out, "          -", shown_value(one->old));
    if (one->new)
        item(out, "          +", shown_value(one->new));
}

static void print_pair(ll_buffer *out, const pair *rows, const ll_diff_side *old, const ll_diff_side *new)
{
    ll_arena *arena = out->arena;
    const char *was = rows->old ? ll_standing_heading(arena, rows->old->standing) : "ABSENT";
    const char *is = rows->new ? ll_standing_heading(arena, rows->new->standing) : "ABSENT";
    ll_buffer_printf(out, "%s %s\n", ll_equal(was, is) ? "STILL" : ll_format(arena, "%s ->", was), is);
    if (rows->old)
        ll_buffer_printf(out, "- %s: %s\n", old->label, rows->old->title);
    if (rows->new)
        ll_buffer_printf(out, "+ %s: %s\n", new->label, rows->new->title);
    if (rows->old && rows->new && rows->old->trail && rows->new->trail)
        ll_buffer_puts(out, rows->changes.count ? "\n" : "Nothing differs.\n");
    LL_EACH (one, rows->changes)
        print_change(out, one);
}

static json_t *row_json(const side_row *row)
{
    return row ? json_pack("{ss ss}", "standing", ll_standing_name(row->standing), "title", row->title) : NULL;
}

static json_t *pair_json(const ll_call *call, const pair *rows)
{
    ll_session_options named = ll_flag_session_options(call);
    json_t *changes = json_array();
    LL_EACH (one, rows->changes) {
        const entry *either = one->new ? one->new : one->old;
        changes = ll_json_push(
            changes, json_pack("{ss so so? so? so*}", "about", topic_names[either->about], "key",
                               ll_json_text(either->key), "old", ll_json_text(one->old ? one->old->value : NULL), "new",
                               ll_json_text(one->new ? one->new->value : NULL), "record",
                               either->exhibit ? ll_exhibit_json(call->arena, &named, either->exhibit) : NULL));
    }
    bool moved = !rows->old || !rows->new || rows->old->standing != rows->new->standing;
    const side_row *either = rows->old ? rows->old : rows->new;
    return json_pack("{so? so? sb so? so? so}", "name", ll_json_text(either->name), "namespace",
                     ll_json_text(either->space), "standing_changed", moved, "old", row_json(rows->old), "new",
                     row_json(rows->new), "changes", changes);
}

bool ll_diff_is_of_standings(const ll_call *call)
{
    return ll_call_flag(call, "since") || ll_call_flag(call, "until") || ll_call_flag(call, "versus");
}

ll_status ll_diff_standings(ll_call *call)
{
    ll_arena *arena = call->arena;
    ll_glossary glossary = ll_glossary_load(arena);
    ll_diff_side old = {0}, new = {0};
    bool timed = ll_call_flag(call, "since") || ll_call_flag(call, "until");
    if (timed && ll_call_flag(call, "versus"))
        return ll_fail(LL_EUSAGE, "compare two times with --since, or two deployments with --versus, but not both");
    if (call->operands.count > 1 || ll_call_flag(call, "ratchet") || ll_call_flag(call, "for"))
        return ll_fail(LL_EUSAGE, "OLD NEW, --ratchet and --for are for kernel scans; --since and --versus take "
                                  "check's arguments");
    LL_TRY(timed ? ll_diff_times(&old, &new, call, &glossary) : ll_diff_subjects(&old, &new, call, &glossary));
    pairs list = pair_rows(arena, &old, &new);
    if (call->json) {
        json_t *rows = json_array();
        LL_EACH (one, list)
            rows = ll_json_push(rows, pair_json(call, one));
        return ll_call_print_json(call, json_pack("{ss ss ss so}", "schema", "loadline.diff/1", "old_at",
                                                  ll_time_text(arena, old.at), "new_at", ll_time_text(arena, new.at),
                                                  "rows", rows));
    }
    LL_EACH (one, list) {
        ll_buffer_puts(&call->out, one == list.items ? "" : "\n");
        print_pair(&call->out, one, &old, &new);
    }
    if (timed)
        ll_buffer_puts(&call->out, "\nBoth sides use today's rules and policy. A record counts from the time that it "
                                   "says it was observed.\n");
    return LL_OK;
}
