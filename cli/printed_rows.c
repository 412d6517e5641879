#include "cli/printed_rows.h"

#include "base/file.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/judging.h"
#include "core/json/verdict.h"

#include <string.h>

#define SPOOL "the temporary file of results"

enum {
    MOST_IN_MEMORY = 1000
};

/* Takes `value`, and gives it as a command would print it. */
static ll_status json_text(const char **out, ll_arena *arena, json_t *value)
{
    ll_call printer = {.arena = arena, .out = {.arena = arena}};
    LL_TRY(ll_call_print_json(&printer, value));
    *out = ll_buffer_text(&printer.out);
    return ll_arena_status(arena);
}

static ll_status keep(ll_printed_rows *rows, const ll_buffer *row)
{
    ll_call *call = rows->call;
    rows->count++;
    LL_TRY(ll_arena_status(row->arena));
    if (!rows->spool) {
        ll_buffer_add(&call->out, row->data, row->size);
        return LL_OK;
    }
    LL_PUSH(call->arena, rows->sizes, row->size);
    return fwrite(row->data, 1, row->size, rows->spool) == row->size ? LL_OK : ll_file_error("write", SPOOL);
}

/* Takes `value`, and indents it as an item of "rows". */
static ll_status keep_json(ll_printed_rows *rows, ll_arena *scratch, json_t *value)
{
    ll_buffer row = {.arena = scratch};
    const char *text = NULL;
    LL_TRY(json_text(&text, scratch, value));
    ll_buffer_puts(&row, rows->count ? "," : "");
    for (size_t length = 0; *text; text += length + 1) {
        length = strcspn(text, "\n");
        ll_buffer_puts(&row, "\n    ");
        ll_buffer_add(&row, text, length);
    }
    return keep(rows, &row);
}

static ll_status take(void *taker, ll_arena *scratch, const ll_case *one)
{
    ll_printed_rows *rows = taker;
    ll_buffer row = {.arena = scratch};
    if (rows->call->json)
        return keep_json(rows, scratch, ll_case_json(scratch, one));
    ll_buffer_puts(&row, rows->count ? "\n" : "");
    ll_answer_print(&row, one, ll_flag_detail(rows->call), ll_call_flag(rows->call, "fail-on") ? 1 : 0);
    return keep(rows, &row);
}

static void close_spool(void *file)
{
    fclose(file);
}

ll_status ll_printed_rows_attach(ll_printed_rows *out, ll_judging *job, ll_call *call)
{
    /* A container may have no folder to write to, and then only memory is lost. */
    *out = (ll_printed_rows){job, call, .spool = ll_judging_row_count(job) > MOST_IN_MEMORY ? tmpfile() : NULL};
    job->take = take;
    job->taker = out;
    return out->spool ? ll_arena_adopt(job->arena, out->spool, close_spool) : LL_OK;
}

/* Prints `start` and the rows, and leaves the call's output empty. */
static ll_status print_rows(const ll_printed_rows *rows, ll_span start)
{
    ll_buffer *out = &rows->call->out;
    LL_TRY(ll_arena_status(out->arena));
    if (rows->spool && fseek(rows->spool, 0, SEEK_SET) != 0)
        return ll_file_error("write", SPOOL);
    LL_TRY(ll_print_result(start, false));
    LL_TRY(ll_print_result(ll_buffer_span(out), false));
    out->size = 0;
    LL_EACH (size, rows->sizes) {
        if (!ll_buffer_reserve(out, *size))
            return ll_fail_memory();
        if (fread(out->data, 1, *size, rows->spool) != *size)
            return ll_file_error("read", SPOOL);
        LL_TRY(ll_print_result((ll_span){out->data, *size}, false));
    }
    return LL_OK;
}

static ll_status finish_json(ll_printed_rows *rows)
{
    static const char opening[] = "\"rows\": [";
    ll_call *call = rows->call;
    json_t *verdict = NULL;
    const char *frame = NULL;
    LL_EACH (one, rows->job->unjudged) {
        ll_arena *scratch = NULL;
        LL_TRY(ll_arena_new(&scratch));
        ll_status status = keep_json(rows, scratch, ll_unjudged_row_json(scratch, one));
        ll_arena_free(scratch);
        LL_TRY(status);
    }
    LL_TRY(ll_judging_json_around(&verdict, rows->job, json_array()));
    LL_TRY(json_text(&frame, call->arena, json_incref(verdict)));
    const char *end = strstr(frame, opening) + strlen(opening);
    LL_TRY(print_rows(rows, (ll_span){frame, (size_t)(end - frame)}));
    ll_buffer_printf(&call->out, "\n  %s", end);
    return LL_OK;
}

ll_status ll_printed_rows_finish(ll_printed_rows *rows)
{
    if (rows->call->json)
        return finish_json(rows);
    LL_TRY(print_rows(rows, ll_span_of("")));
    ll_judging_print_end(&rows->call->out, rows->job);
    return LL_OK;
}
