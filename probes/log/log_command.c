#include "probes/log/log_command.h"

#include "base/secrets.h"
#include "base/text.h"
#include "base/words.h"
#include "probes/log/log.h"
#include "probes/log/log_table.h"
#include "probes/log/python_value.h"
#include "receipts/json.h"

#include <string.h>

enum {
    LONGEST_LINE = 64 * 1024,
    MOST_LINES = 5000 /* the arguments are printed as a start begins */
};

/* A line on which an engine prints its arguments. The lists are of patterns. */
typedef struct {
    ll_server server;
    const char *opening; /* the text in front of the first argument */
    bool only_given;     /* it has no defaults, so False means that a switch was turned off */
    const char *kept;    /* the keys that are flags; NULL for all. The rest may be what the engine chose itself */
    const char *usual;   /* KEY=VALUE that says nothing */
} argument_list;

#define NO_FLAGS "model model_tag model_path subparser config dispatch_function"
#define UNSET "None False '' 'auto' [[]] {} '{}' <*'auto'>"
#define SINGLE "tensor_parallel_size=1 pipeline_parallel_size=1 data_parallel_size=1 "

/* The better source comes first. */
static const argument_list lists[] = {
    {LL_SERVER_VLLM, "non-default args: {", true, NULL, ""},
    /* Up to vLLM 0.8, with the defaults of those releases. */
    {LL_SERVER_VLLM, "args: Namespace(", false, NULL,
     SINGLE "port=8000 uvicorn_log_level='info' allowed_*=?'[*]'? response_role='assistant' ssl_cert_reqs=0 "
            "chat_template_text_format='string' guided_decoding_backend=* block_size=16 use_v2_block_manager=* "
            "num_lookahead_slots=0 seed=0 swap_space=4 cpu_offload_gb=0 gpu_memory_utilization=0.9 max_num_seqs=256 "
            "max_logprobs=20 max_seq_len_to_capture=8192 tokenizer_pool_size=0 tokenizer_pool_type='ray' max_loras=1 "
            "max_lora_rank=16 lora_extra_vocab_size=256 max_prompt_adapters=1 max_prompt_adapter_token=0 "
            "num_scheduler_steps=1 multi_step_stream_outputs=True scheduler_delay_factor=0.0 scheduling_policy='fcfs' "
            "spec_decoding_acceptance_method='rejection_sampler' use_tqdm_on_load=True max_num_partial_prefills=1 "
            "max_long_partial_prefills=1 long_prefill_token_threshold=0 prefix_caching_hash_algo='builtin' "
            "scheduler_cls='vllm.core.scheduler.Scheduler'"},
    {LL_SERVER_VLLM, ") with config: ", false,
     "revision trust_remote_code max_seq_len *_parallel_size enforce_eager kv_cache_dtype",
     "*_parallel_size=1 kv_cache_dtype=auto"},
#define SGLANG_LIST(opening)                                                                                   \
    {                                                                                                          \
        LL_SERVER_SGLANG, opening, false,                                                                      \
            "revision trust_remote_code context_length dtype quantization kv_cache_dtype mem_fraction_static " \
            "[tpde]p_size "                                                                                    \
            "max_running_requests max_total_tokens host port api_key served_model_name chat_template "         \
            "reasoning_parser "                                                                                \
            "tool_call_parser enable_dp_attention disable_cuda_graph disable_radix_cache nnodes node_rank "    \
            "dist_init_addr "                                                                                  \
            "speculative_algorithm speculative_draft_model_path speculative_num_steps speculative_eagle_topk " \
            "speculative_num_draft_tokens is_embedding json_model_override_args cpu_offload_gb",               \
            "[tpde]p_size=1 host='127.0.0.1' port=30000 nnodes=1 node_rank=0 cpu_offload_gb=0"                 \
    }
    SGLANG_LIST("server_args=ServerArgs("),
    SGLANG_LIST("server_args={"),
};

static const struct {
    const char *program; /* up to the model */
    const char *echoed;  /* how a shell's trace or a script's own echo begins it */
} commands[LL_SERVER_COUNT] = {
    [LL_SERVER_VLLM] = {"vllm serve", "vllm serve|python[\\d.]* -m vllm\\.entrypoints\\.openai\\.api_server"},
    [LL_SERVER_SGLANG] = {"python3 -m sglang.launch_server --model-path",
                          "sglang serve|python[\\d.]* -m sglang\\.launch_server"},
    [LL_SERVER_LLAMA_CPP] = {"llama-server --model", "llama-server"},
};

static const char *take_line(ll_span *rest, ll_arena *arena)
{
    const char *start = rest->data, *end = memchr(start, '\n', rest->size);
    size_t size = end ? (size_t)(end - start) : rest->size;
    *rest = (ll_span){start + size + (end != NULL), rest->size - size - (end != NULL)};
    return ll_copy(arena, start, ll_min(size, LONGEST_LINE));
}

static void begin_command(ll_logged_command *out, ll_arena *arena, const ll_engine_run *run)
{
    *out = (ll_logged_command){.words = ll_split(arena, commands[run->server].program, " ")};
    if (run->model)
        LL_PUSH(arena, out->words, run->model);
    else if (ll_word_is_flag(out->words.items[out->words.count - 1]))
        out->words.count--;
}

/* A list is one word for each item, but for the flags that take it as JSON. */
static bool add_value(ll_strings *words, ll_arena *arena, const char *key, const char *text)
{
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL, *item = NULL;
    size_t index = 0;
    bool read = value != NULL;
    if (json_is_array(value) && !ll_starts_with(key, "allowed_")) {
        json_array_foreach (value, index, item) {
            const char *name = json_string_value(json_object_get(item, "name")),
                       *path = json_string_value(json_object_get(item, "path"));
            const char *word = json_is_string(item)    ? ll_format(arena, "%s", json_string_value(item))
                               : json_is_integer(item) ? ll_format(arena, "%lld", json_integer_value(item))
                               : name && path          ? ll_format(arena, "%s=%s", name, path)
                                                       : NULL;
            read &= word != NULL;
            LL_PUSH(arena, *words, word);
        }
    } else {
        LL_PUSH(arena, *words, json_is_string(value) ? ll_format(arena, "%s", json_string_value(value)) : text);
    }
    json_decref(value);
    return read;
}

static void add_argument(ll_logged_command *out, ll_arena *arena, const argument_list *list, ll_python_member member)
{
    const char *key = ll_copy(arena, member.key.data, member.key.size),
               *value = ll_copy(arena, member.value.data, member.value.size);
    const char *flag = ll_equal(key, "max_seq_len") ? "max-model-len" : ll_swap(arena, key, '_', '-');
    bool off = list->only_given && ll_equal(value, "False");
    if (ll_matches_any(arena, key, NO_FLAGS) || (list->kept && !ll_matches_any(arena, key, list->kept)) ||
        ll_matches_any(arena, ll_format(arena, "%s=%s", key, value), list->usual) ||
        (!off && ll_matches_any(arena, value, UNSET)))
        return;
    /* Among defaults, a value that was removed for its name may only have been None. */
    bool removed = ll_equal(value, LL_REDACTED), credential = ll_matches_any(arena, key, "api_key hf_token");
    if (removed && !(credential && list->only_given)) {
        if (credential || list->only_given)
            LL_PUSH(arena, out->left_out, ll_format(arena, "--%s", flag));
        return;
    }
    size_t before = out->words.count;
    LL_PUSH(arena, out->words, ll_format(arena, "--%s%s", off ? "no-" : "", flag));
    if (off || ll_equal(value, "True"))
        return;
    bool bare = list->kept && !strpbrk(value, "'\"([{<"); /* the config line quotes few of its strings */
    if (bare)
        LL_PUSH(arena, out->words, value);
    else if (!add_value(&out->words, arena, key, ll_python_json(arena, member.value))) {
        out->words.count = before;
        LL_PUSH(arena, out->left_out, ll_format(arena, "--%s", flag));
    }
}

/* In a file with several services, a line that lacks this start's model is another's. */
static bool read_list(ll_logged_command *out, ll_arena *arena, ll_span text, const ll_engine_run *run,
                      const argument_list *list)
{
    ll_span lines = ll_log_lines(text, run->first_line, ll_min(run->last_line, run->first_line + MOST_LINES));
    for (uint64_t number = run->first_line; lines.size; number++) {
        const char *line = take_line(&lines, arena), *opening = strstr(line, list->opening);
        if (!opening || (run->model && strstr(opening, "model") && !strstr(opening, run->model)))
            continue;
        ll_span rest = ll_span_of(opening + strlen(list->opening));
        begin_command(out, arena, run);
        for (ll_python_member member; ll_python_next_member(&member, &rest);)
            add_argument(out, arena, list, member);
        out->line = number;
        out->whole = !list->kept && ll_matches_any(arena, ll_trim(arena, line), "*[})]");
        return true;
    }
    return false;
}

/* The last one before the engine speaks. Later lines may hold what its users wrote. */
static ll_status read_echo(ll_logged_command *out, ll_arena *arena, ll_span text, const ll_engine_run *run,
                           uint64_t after)
{
    ll_log_pattern echo;
    const char *form =
        ll_format(arena, "(?<![\\w`'\"-])(?<!usage: )(%s)(?= +(\\S+ +)?(-\\w|--\\w|\\\\$)| +\\S*/\\S+\\s*$)",
                  commands[run->server].echoed);
    LL_TRY(ll_log_pattern_compile(&echo, arena, form, false));
    uint64_t number = ll_max(after + 1, run->first_line - ll_min(run->first_line, MOST_LINES));
    for (ll_span lines = ll_log_lines(text, number, run->first_line); lines.size; number++) {
        const char *line = take_line(&lines, arena);
        ll_strings pasted = {0}, words;
        uint64_t first = number;
        if (!ll_log_matches(&echo, ll_span_of(line)))
            continue;
        ll_buffer command = {.arena = arena};
        for (line += echo.start; ll_ends_with(line, "\\") && lines.size; number++) {
            ll_buffer_add(&command, line, strlen(line) - 1);
            line = take_line(&lines, arena);
        }
        ll_buffer_puts(&command, line);
        LL_PUSH(arena, pasted, ll_buffer_text(&command));
        if (ll_pasted_words(&words, arena, &pasted) != LL_OK)
            continue;
        *out = (ll_logged_command){.line = first, .whole = true};
        for (size_t i = 0; i < words.count && !ll_word_ends_command(words.items[i]); i++)
            LL_PUSH(arena, out->words, words.items[i]);
    }
    return LL_OK;
}

ll_status ll_log_command_read(ll_logged_command *out, ll_arena *arena, ll_span text, const ll_engine_run *run,
                              uint64_t after)
{
    begin_command(out, arena, run);
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        if (lists[i].server == run->server && read_list(out, arena, text, run, &lists[i]))
            break;
    /* An echo may have lost its quotes or kept its variables, so the engine's own list is the better of the two. */
    if (!out->whole)
        LL_TRY(read_echo(out, arena, text, run, after));
    return ll_arena_status(arena);
}
