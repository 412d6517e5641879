/* An engine as one constant row. rules/engines.c lists the rows. A member may be absent unless it says otherwise. */
#ifndef LL_RULES_ENGINE_KIND_H
#define LL_RULES_ENGINE_KIND_H

#include "rules/engine/command.h"
#include "rules/engine/remedy.h"

typedef struct {
    const char *name, *title; /* as in records, and in a sentence; both are required */
    bool is_default;          /* flags that come with no command are read as its own */
    bool is_probed;           /* loadline-probe can question its code */
    bool is_rehearsed;        /* loadline-probe can start it on imitated GPUs */
    bool is_forecast;         /* the forecast has learnt its overhead. An engine whose figures have a pool needs none */
    bool uses_host;           /* it takes all devices by default, and leaves to the host what does not fit */
    bool shares_experts;      /* its data-parallel ranks share out the experts, and are no whole replicas */

    /* It starts as PROGRAM SUBCOMMAND, `python -m PROGRAM_MODULE SUBCOMMAND` or `python -m MODULE`. */
    const char *program; /* required */
    const char *subcommand, *program_module, *module;
    const char *example; /* a command, for advice */
    struct {
        const char *publisher, *name; /* of the one whose tags are releases */
        bool distinct;                /* that name is recognised without its publisher too */
        const char *serving;          /* a pattern for the names of those that start it */
        const char *by_module;        /* patterns for the releases whose image starts `module` */
    } image;

    struct {
        const char *tp, *pp, *dp, *context, *revision; /* its long names for these */
        const char *model;                             /* likewise, where `module` takes its model by a flag alone */
        const char *ep;      /* likewise, where expert parallelism takes a size and is no switch */
        const char *joining; /* those that say how hosts are joined */
        /* Reads the words after the program. Without it, each word belongs to the flag before it. */
        ll_status (*read)(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words,
                          bool by_module);
        const char *aliases;  /* in that case: "-c=ctx-size ..." */
        const char *switches; /* likewise: patterns for flags that take no value */
        bool no_equals;       /* likewise: it does not take --name=value */
        /* Likewise: fails on a flag that no release's parser takes as it is written. `word` is the flag as typed. */
        ll_status (*check_words)(ll_arena *arena, const ll_profiles *laws, const char *word, const char *name,
                                 const ll_strings *values);
        /* Likewise: the name under which a flag is kept, where its laws list the others. */
        const char *(*main_name)(ll_arena *arena, const ll_profiles *laws, const char *name);
        /* Without it, the law `flags` says which a release has. */
        bool (*exists)(ll_profile profile, const char *name);
        /* A key of a --config file, whose name it may complete. Without it, the file is not read. */
        ll_status (*identify)(ll_flag_form *out, const char **name, ll_arena *arena, const ll_profiles *laws,
                              ll_flag_leniency leniency);
        const char *(*long_name)(ll_arena *arena, const char *name);
        bool (*has_field)(ll_arena *arena, const char *name);
        /* Fill in the fields of ll_options: flag by flag, or from `given` at the end. */
        ll_status (*set)(ll_options *options, ll_arena *arena, const char *name, const char *value);
        ll_status (*finish)(ll_options *options, ll_arena *arena);
        void (*write)(ll_buffer *text, const ll_serving *serving); /* required */
        /* With `joining`. `version` is NULL for the newest release. */
        ll_joining (*join)(ll_arena *arena, const ll_serving *serving, uint64_t hosts, uint64_t per_host,
                           const char *version);
    } flags;

    /* Which settings make one launch another subject than the next. The lists are of patterns. */
    struct {
        const char *apart;     /* flags that are compared as the model and the parallel sizes; required */
        const char *defaults;  /* NAME=VALUE, in every release; required */
        const char *variables; /* its own; required */
        const char *inert;     /* NAME=VALUES as in inert.laws, for an engine that has no list there */
        const char *unread;    /* variables of libraries that it does not use */
        const char *omissible; /* "$VARIABLES" that a deployment may lack, though the launch served with them */
        const char *prefix;    /* of its variables, where one of them is PREFIX_PORT and must be a number */
        const char *strict;    /* NAME=VALUE with which it exits on an unknown variable of that prefix */
        /* One spelling for each value of a flag; or NULL for the value as it was given. */
        const char *(*value)(ll_arena *arena, const ll_options *options, const char *name);
        ll_defaults (*chosen_defaults)(ll_arena *arena, const ll_defaults_subject *subject);
    } settings;
    ll_memory_asked (*memory)(const ll_options *options);

    const ll_span *const *law_files;       /* ends in NULL; the first begins with the law `releases` */
    const ll_law_table *const *law_tables; /* that declare those laws; likewise */
    const ll_span *source_digests;         /* lines of "DIGEST RELEASE", over each release's Python files */
    /* See ll_engine_open and ll_engine_assess. An engine has laws if it has `assess` and law files. */
    ll_status (*open)(void **own, ll_arena *arena, const ll_engine_subject *subject);
    ll_status (*assess)(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                        const ll_split_sizes *split);
    /* A switch that was not given, and without which the model starts on no GPU; or NULL. `plan` adds it. */
    const char *(*needed_switch)(const ll_engine *engine);
    /* Of a whole command whose ranks span hosts, and which has none of `flags.joining`. */
    void (*warn_of_unjoined_hosts)(ll_warnings *warnings, ll_arena *arena, const ll_profiles *laws, const char *release,
                                   const ll_split_sizes *split, uint64_t per_host);
    /* The changes of flags that `fix` may try. */
    void (*remedies)(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject);
    /* Of the engine whose format GGUF is, whichever serves it. `capacity` is of all devices together, or 0. */
    ll_status (*assess_gguf)(ll_assessment *out, ll_arena *arena, const ll_contents *contents,
                             const ll_options *options, uint64_t capacity);
} ll_engine_kind;

/* By ll_server, and ending in NULL. */
extern const ll_engine_kind *const ll_engines[];

#define LL_EACH_ENGINE(server) for (ll_server server = 0; ll_engines[server]; (server)++)

#endif
