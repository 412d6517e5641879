#include "cli/trail/trail.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/verdict.h"

enum {
    COLUMN = 20,
    MOST_RAWS = 4
};

static void line(ll_buffer *out, const char *label, const char *format, ...) LL_PRINTF(3, 4);

/* Whatever a name holds, it cannot begin a line of its own. */
static void line(ll_buffer *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_print_item(out, label, COLUMN, ll_visible(out->arena, ll_vformat(out->arena, format, arguments)));
    va_end(arguments);
}

static const char *aside(ll_arena *arena, const char *text)
{
    return text ? ll_format(arena, " [%s]", text) : "";
}

static const char *short_ids(ll_arena *arena, const ll_digests *ids)
{
    ll_strings words = {0};
    LL_EACH (id, *ids)
        LL_PUSH(arena, words, ll_format(arena, "%.12s", id->hex));
    return ll_join(arena, &words, ", ");
}

const char *ll_plain_label(const char *name)
{
    static const ll_setting labels[] = {
        {"floor", "needs at least"},    {"ceiling", "has at most"}, {"screen", "file size"},
        {"one context", "one request"}, {"budget", "available"},    {"subject", "deployment"},
        {"unmodeled", "unknown"},       {"obligation", "required"}, {"owed", "still needed"}};
    for (size_t i = 0; i < LL_COUNT(labels); i++)
        if (ll_equal(name, labels[i].name))
            return labels[i].value;
    return name;
}

const char *ll_figure_text(ll_arena *arena, const ll_figure *figure)
{
    return figure->in_tokens ? ll_plural(arena, figure->value.low, "token") : ll_interval_text(arena, figure->value);
}

static void print_figure(ll_buffer *out, const char *indent, const ll_figure *figure)
{
    ll_arena *arena = out->arena;
    bool exact = !figure->in_tokens && figure->value.low == figure->value.high;
    line(out, ll_format(arena, "%s%s", indent, ll_plain_label(figure->label)), "%s%s%s: %s",
         ll_figure_text(arena, figure),
         exact ? ll_format(arena, " (%s)", ll_plural(arena, figure->value.low, "byte")) : "",
         aside(arena, figure->strength ? ll_strength_name(figure->strength) : "approximate"), figure->from);
}

static void print_reason(ll_buffer *out, const ll_trail *trail, const ll_reason *reason)
{
    ll_arena *arena = out->arena;
    const char *strength = aside(arena, ll_strength_name(reason->strength));
    if (reason->answer)
        line(out, "question", "%s is %s%s: %s", reason->code, reason->answer, strength, reason->text);
    else
        line(out, ll_plain_label(ll_reason_kind_names[reason->kind]), "%s%s: %s", reason->code, strength, reason->text);
    LL_EACH (number, reason->rules) {
        const ll_term *rule = ll_glossary_rule(trail->glossary, arena, *number);
        if (rule && reason->decides)
            line(out, ll_format(arena, "  rule %s", *number), "%s.", rule->title);
    }
    LL_EACH (law, reason->laws) {
        line(out, "  check", "%s, in %s %s%s%s%s", law->name, law->engine, law->release,
             law->checked ? "" : " (not confirmed for that release)", law->about ? ": " : "",
             law->about ? law->about : "");
        if (law->sources.count)
            line(out, "  source", "%s", ll_join(arena, &law->sources, ", "));
    }
    LL_EACH (figure, reason->figures)
        print_figure(out, "  ", figure);
    if (reason->records.count)
        line(out, "  records", "%s", short_ids(arena, &reason->records));
}

static void print_reasons(ll_buffer *out, const ll_trail *trail, const char *heading, bool deciding)
{
    LL_EACH (reason, trail->reasons) {
        if (reason->decides != deciding)
            continue;
        ll_buffer_puts(out, heading);
        heading = "";
        print_reason(out, trail, reason);
    }
}

static void print_subject(ll_buffer *out, const ll_trail *trail)
{
    ll_buffer_puts(out, "\nDeployment\n");
    LL_EACH (part, trail->subject) {
        line(out, part->part, "%s%s", part->text, aside(out->arena, ll_strength_name(part->strength)));
        if (part->records.count)
            line(out, "  records", "%s", short_ids(out->arena, &part->records));
    }
    LL_EACH (assumption, trail->row->assumptions)
        line(out, "assuming", "%s", *assumption);
    ll_buffer_puts(out, trail->figures.count ? "\nNumbers\n" : "");
    LL_EACH (figure, trail->figures)
        print_figure(out, "", figure);
}

static void print_signature(ll_buffer *out, const ll_exhibit *exhibit)
{
    const ll_record *record = &exhibit->record;
    line(out, "", "observed %s by %s%s%s, signed by %s", ll_time_text(out->arena, record->observed_at),
         record->producer ? record->producer : "an unknown program", record->producer_version ? " " : "",
         record->producer_version ? record->producer_version : "", ll_exhibit_signer(exhibit));
}

static void print_exhibit(ll_buffer *out, const ll_session_options *named, const ll_exhibit *exhibit)
{
    const ll_record *record = &exhibit->record;
    line(out, ll_format(out->arena, "%.12s", record->id.hex), "%s%s of %s", ll_kind_about(record->kind)->name,
         aside(out->arena, ll_strength_name(exhibit->strength)), record->subject_name);
    print_signature(out, exhibit);
    line(out, "", "$ %s", ll_show_record_command(out->arena, named, &record->id));
    for (size_t i = 0; i < exhibit->raws.count && i < MOST_RAWS; i++)
        line(out, i ? "" : "  raw bytes", "$ %s  # %s",
             ll_show_carrier_command(out->arena, named, &exhibit->raws.items[i].id),
             ll_shell_word(out->arena, exhibit->raws.items[i].what));
    if (exhibit->raws.count > MOST_RAWS)
        line(out, "", "and %zu more; --json lists them all", exhibit->raws.count - MOST_RAWS);
}

static void print_records(ll_buffer *out, const ll_trail *trail)
{
    ll_buffer_puts(out, trail->cited.count ? "\nRecords\n" : "");
    ll_exhibits exhibits = ll_exhibits_by_time(trail->job->arena, &trail->exhibits);
    LL_EACH (exhibit, exhibits)
        LL_EACH (id, trail->cited)
            if (ll_digest_same(id, &exhibit->record.id))
                print_exhibit(out, &trail->job->session.options, exhibit);
}

static void print_omissions(ll_buffer *out, const ll_trail *trail)
{
    ll_buffer_puts(out, trail->omissions.count ? "\nRecords that did not count\n" : "");
    LL_EACH (omission, trail->omissions) {
        const ll_exhibit *exhibit = ll_exhibits_find(&trail->exhibits, &omission->record);
        if (!exhibit)
            continue;
        line(out, ll_omission_names[omission->why], "%s %.12s: %s", ll_kind_about(exhibit->record.kind)->name,
             omission->record.hex, omission->text);
        print_signature(out, exhibit);
        line(out, "", "$ %s", ll_show_record_command(out->arena, &trail->job->session.options, &omission->record));
        if (ll_digest_is_set(&omission->retraction))
            line(out, "  retraction", "$ %s",
                 ll_show_record_command(out->arena, &trail->job->session.options, &omission->retraction));
    }
    if (trail->abridged)
        line(out, "", "and %zu more like these; --json lists them all", trail->abridged);
}

static void print_remedies(ll_buffer *out, const ll_trail *trail)
{
    ll_buffer_puts(out, trail->remedies.count ? "\nWhat would change it\n" : "");
    LL_EACH (remedy, trail->remedies) {
        if (remedy->tried)
            line(out, "tried", "%s: %s.", remedy->text, ll_standing_name(remedy->standing));
        else
            line(out, remedy->command ? "run" : "change", "%s", remedy->text);
        if (remedy->command)
            line(out, "", "$ %s", remedy->command);
    }
}

void ll_trail_print(ll_buffer *out, const ll_trail *trail)
{
    print_reasons(out, trail, "\nBecause\n", true);
    print_reasons(out, trail, "\nAlso found\n", false);
    print_subject(out, trail);
    print_records(out, trail);
    print_omissions(out, trail);
    print_remedies(out, trail);
}
