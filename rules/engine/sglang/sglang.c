/* SGLang's row, and the writing of its command. */
#include "base/embedded.h"
#include "rules/engine/sglang/laws.h"

#include <string.h>

LL_EMBEDDED(ll_data_sglang_extracted_laws);
LL_EMBEDDED(ll_data_sglang_sglang_laws);

static const ll_law_declaration declarations[] = {LL_SGLANG_LAWS(LL_LAW_DECLARATION)};
static const ll_law_table law_table = {LL_BEFORE_SGLANG_LAWS + 1, declarations, LL_COUNT(declarations)};

static void put_size(ll_settings *flags, ll_arena *arena, const char *name, uint64_t size)
{
    if (size != 1 || ll_settings_get(flags, name))
        ll_settings_put(flags, arena, name, ll_format(arena, "%ju", (uintmax_t)size));
}

static bool takes_list(const ll_profiles *laws, const char *name)
{
    for (size_t i = 0; i < ll_profiles_count(laws); i++)
        if (ll_equal(ll_law_get(ll_profile_law(ll_profiles_at(laws, i), LL_LAW_SGLANG_FLAGS), name), "list"))
            return true;
    return false;
}

static void write_command(ll_buffer *text, const ll_serving *serving)
{
    ll_arena *arena = text->arena;
    const ll_checkpoint *checkpoint = serving->checkpoint;
    const ll_split_sizes *split = serving->split;
    ll_options options = *serving->options;
    options.given = (ll_settings){0};
    LL_EACH (flag, serving->options->given)
        LL_PUSH(arena, options.given, *flag);
    put_size(&options.given, arena, "tp-size", split->tp);
    put_size(&options.given, arena, "pp-size", split->pp);
    if (split->expert_parallel && options.expert_parallel != LL_SWITCH_ON)
        put_size(&options.given, arena, "ep-size", split->tp);
    ll_command_write_program(text, &options, "python3");
    ll_buffer_printf(text, " -m sglang.launch_server --model-path %s", ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision)
        ll_buffer_printf(text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    LL_EACH (flag, options.given) {
        const char *shown = ll_setting_shown(arena, flag);
        if (!strchr(shown, ' ') || strpbrk(shown, "{[") || !takes_list(serving->laws, flag->name)) {
            ll_command_write_given(text, &(ll_options){.given = {flag, 1, 1}});
            continue;
        }
        ll_strings values = ll_split(arena, shown, " ");
        ll_buffer_printf(text, " --%s", flag->name);
        LL_EACH (value, values)
            ll_buffer_printf(text, " %s", ll_shell_word(arena, *value));
    }
}

static ll_joining join(ll_arena *arena, const ll_serving *serving, uint64_t hosts, uint64_t per_host,
                       const char *version)
{
    (void)per_host;
    (void)version;
    if (serving->split->dp > 1)
        return (ll_joining){0};
    bool addressed = ll_sglang_given(serving->options, "dist-init-addr");
    return (ll_joining){ll_format(arena, " --nnodes %ju%s", (uintmax_t)hosts,
                                  addressed ? "" : " --dist-init-addr " LL_HEAD_ADDRESS ":20000"),
                        .worker = hosts == 2 ? " --node-rank 1" : " --node-rank HOST_NUMBER"};
}

static void warn_of_unjoined_hosts(ll_warnings *warnings, ll_arena *arena, const ll_profiles *laws, const char *release,
                                   const ll_split_sizes *split, uint64_t per_host)
{
    (void)laws;
    if (ll_split_ranks(split) > per_host)
        ll_warn_against(
            warnings, arena, LL_WARN_OPTION_UNSUPPORTED,
            "It needs more GPUs than one host has, and without --nnodes SGLang %s looks for all of them there.",
            release);
}

const ll_engine_kind ll_sglang = {
    .name = "sglang",
    .title = "SGLang",
    .is_rehearsed = true,
    .program = "sglang",
    .subcommand = "serve",
    .module = "sglang.launch_server",
    .example = "sglang serve MODEL --tp-size 2",
    .image = {.publisher = "lmsysorg", .name = "sglang"},
    .flags = {"tp-size", "pp-size", "dp-size", "context-length", "revision", .model = "model-path", .ep = "ep-size",
              .joining = "nnodes use-ray", .check_words = ll_sglang_check_words, .main_name = ll_sglang_main_name,
              .exists = ll_sglang_has_flag, .finish = ll_sglang_finish, .write = write_command, .join = join},
    .settings = {"model revision tp-size pp-size", "dtype=auto kv-cache-dtype=auto load-format=auto nnodes=1 dp-size=1",
                 "SGLANG_* SGL_*",
                 .inert =
                     "host=host port=0..65535 served-model-name=text api-key=text admin-api-key=text download-dir=text "
                     "log-level=debug|info|warning|error|critical log-level-http=debug|info|warning|error|critical "
                     "log-requests=true log-requests-level=0..2 enable-metrics=true random-seed=0..4294967295 "
                     "node-rank=0.. dist-init-addr=text nccl-port=1..65535",
                 .prefix = "SGLANG_"},
    .law_files = (const ll_span *const[]){&ll_data_sglang_extracted_laws, &ll_data_sglang_sglang_laws, NULL},
    .law_tables = (const ll_law_table *const[]){&law_table, NULL},
    .open = ll_sglang_open,
    .assess = ll_sglang_assess,
    .needed_switch = ll_sglang_needed_switch,
    .warn_of_unjoined_hosts = warn_of_unjoined_hosts,
    .remedies = ll_sglang_remedies,
};
