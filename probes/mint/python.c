#include "probes/mint/python.h"

#include "base/embedded.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/runtime/container.h"
#include "receipts/base64.h"
#include "receipts/identity.h"

#include <stdlib.h>
#include <string.h>

LL_EMBEDDED(ll_data_start_py);
LL_EMBEDDED(ll_data_installed_py);
LL_EMBEDDED(ll_data_questions_py);

#define MARK "loadline-probe: "

/* The working folder leaves the import path before anything is imported: it may be a checkpoint's. */
static ll_status compose(ll_span *out, ll_arena *arena, json_t *questions, uint64_t limit_ms)
{
    json_t *scripts = json_pack("[[ss]]", "loadline_installed", ll_data_installed_py.data), *request = NULL;
    if (questions)
        scripts = ll_json_push(scripts, json_pack("[ss]", "loadline_questions", ll_data_questions_py.data));
    LL_TRY(ll_json_keep(&request, arena,
                        json_pack("{so ss so sO?}", "limit_ms", ll_json_integer(limit_ms), "start",
                                  ll_data_start_py.data, "scripts", scripts, "asked", questions)));
    char *text = json_dumps(request, JSON_COMPACT);
    if (!text)
        return ll_fail_memory();
    *out =
        ll_span_of(ll_format(arena,
                             "import sys\nsys.path[:] = filter(None, sys.path)\nimport base64, json\n"
                             "request = json.loads(base64.b64decode('%s'))\nexec(request['start'])\nstart(request)\n",
                             ll_base64_encode(arena, ll_span_of(text))));
    free(text);
    return ll_arena_status(arena);
}

/* The image is run by its id, so that a tag cannot move between the inspection and the run. */
static ll_status pin_image(ll_python_run *run, ll_strings *words, ll_arena *arena)
{
    ll_container_command command = ll_container_parse(arena, words);
    if (!command.image_at || command.image_at >= words->count)
        return LL_OK;
    if (!command.interactive)
        return ll_fail(LL_EUSAGE, "the script reaches the container on standard input, so its command needs -i");
    if (ll_digest_is_set(ll_runtime_primary(&run->fact.digests)))
        return ll_fail(LL_EUSAGE,
                       "the image's digests come from inspecting it, so leave out --image-config and --image-manifest");
    ll_image image;
    const char **rest = words->items + command.image_at;
    LL_TRY(ll_container_inspect(&image, arena, &command, rest[0]));
    rest[0] = ll_format(arena, "sha256:%s", ll_runtime_primary(&image.fact.digests)->hex);
    if (image.starts_engine && !command.has_entry_point && command.image_at + 1 < words->count) {
        const char *entry_point = ll_format(arena, "--entrypoint=%s", rest[1]);
        rest[1] = rest[0];
        rest[0] = entry_point;
    }
    if (command.overlay)
        LL_PUSH(arena, run->notes,
                ll_format(
                    arena,
                    "%s may change the image's code, so the results apply to the installed files, and not to the image",
                    command.overlay));
    else
        run->fact = image.fact;
    return LL_OK;
}

/* A line that a time limit cut short is no answer. */
static ll_status gather(ll_python_run *run, ll_arena *arena, const char *output)
{
    LL_TRY(ll_json_keep(&run->answers, arena, json_array()));
    ll_strings lines = ll_split(arena, output, "\r\n");
    LL_EACH (line, lines) {
        json_t *answer = NULL;
        if (ll_starts_with(*line, MARK) && ll_json_parse(&answer, arena, ll_span_of(*line + strlen(MARK))) == LL_OK &&
            json_array_append(run->answers, answer) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

json_t *ll_python_answer(const ll_python_run *run, const char *about, const char *of)
{
    for (size_t i = 0; i < json_array_size(run->answers); i++) {
        json_t *answer = json_array_get(run->answers, i);
        if (ll_equal(json_string_value(json_object_get(answer, "about")), about) &&
            ll_equal(json_string_value(json_object_get(answer, "of")), of))
            return answer;
    }
    return NULL;
}

static ll_status read_installation(ll_python_run *run, ll_arena *arena, const json_t *answer)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, answer);
    const char *listing = json_string_value(json_object_get(answer, "listing")), *name = NULL;
    json_t *texts = (json_t *)ll_field_object(fields, "texts", LL_REQUIRED).object, *text = NULL;
    run->package = ll_field_text(fields, "package", LL_OPTIONAL);
    run->torch = ll_field_text(fields, "torch", LL_OPTIONAL);
    LL_TRY(status);
    LL_TRY(ll_installation_parse(&run->installation, arena, ll_span_of(listing ? listing : "")));
    json_object_foreach (texts, name, text)
        if (json_is_string(text))
            ll_installation_add_hooks(&run->installation, arena, name, json_string_value(text));
    ll_installation_describe(&run->fact, &run->installation);
    if (!run->fact.commit)
        run->fact.commit = ll_version_commit(arena, run->fact.version);
    return ll_arena_status(arena);
}

static ll_status explain_ending(ll_python_run *run, ll_arena *arena, const ll_process_result *result)
{
    const char *last = "";
    LL_TRY(ll_redact(&last, arena, result->errors));
    ll_strings lines = ll_split(arena, last, "\r\n");
    bool telling = lines.count && result->ending != LL_PROCESS_TIMED_OUT;
    run->unfinished =
        ll_format(arena, "the runtime's Python %s before it answered%s%.300s", ll_process_ending_text(arena, result),
                  telling ? ": " : "", telling ? lines.items[lines.count - 1] : "");
    return LL_OK;
}

ll_status ll_python_ask(ll_python_run *out, ll_arena *arena, const ll_python *python, json_t *questions)
{
    ll_process process = {.limit_ms = python->limit_ms, .meanwhile = python->meanwhile};
    ll_process_result result;
    *out = (ll_python_run){.fact.digests = python->image};
    LL_EACH (word, python->command)
        LL_PUSH(arena, process.command, *word);
    LL_TRY(pin_image(out, &process.command, arena));
    LL_PUSH(arena, process.command, "-");
    LL_TRY(compose(&process.input, arena, questions, python->limit_ms));
    LL_TRY(ll_process_run(&result, arena, &process));
    LL_TRY(gather(out, arena, result.output.data));
    if (!ll_python_answer(out, "end", NULL))
        LL_TRY(explain_ending(out, arena, &result));

    ll_buffer both = {.arena = arena};
    ll_buffer_add(&both, result.output.data, result.output.size);
    ll_buffer_puts(&both, "\nstandard error:\n");
    ll_buffer_add(&both, result.errors.data, result.errors.size);
    LL_TRY(ll_redact(&out->output.data, arena, ll_buffer_span(&both)));
    out->output.size = strlen(out->output.data);

    const json_t *installed = ll_python_answer(out, "installed", NULL);
    if (installed)
        return read_installation(out, arena, installed);
    if (ll_digest_is_set(ll_runtime_primary(&out->fact.digests)))
        return LL_OK;
    return ll_fail(LL_ERROR, "no runtime was identified, so nothing is recorded: %s",
                   out->unfinished ? out->unfinished : "it listed no files");
}
