/* An engine's command line: what its row needs to read one, and to write one back. */
#ifndef LL_RULES_ENGINE_COMMAND_H
#define LL_RULES_ENGINE_COMMAND_H

#include "base/words.h"
#include "rules/common/shown.h"
#include "rules/common/topology.h"
#include "rules/engine/profile.h"
#include "rules/model/checkpoint.h"

typedef enum {
    LL_FLAG_UNLISTED,
    LL_FLAG_SWITCH,
    LL_FLAG_VALUED,
    LL_FLAG_LIST,
} ll_flag_form;

typedef enum {
    LL_KNOWN_FLAGS, /* one that no release has is LL_ENOTFOUND: beside our own flags, it is likely a typing error */
    LL_ANY_FLAGS,   /* in a file it may belong to a newer release */
    LL_REAL_FLAGS,  /* the same in a command that the engine will get, where a spelling that it exits on is an error */
} ll_flag_leniency;

/* How many words at `at` start an engine's server, as "vllm serve" does; 0 if they do not. `out` may be NULL. */
size_t ll_command_starts_at(ll_server *out, const ll_strings *words, size_t at);
/* Whether it is the name of an engine's program, or of a Python. */
bool ll_command_may_start(const char *program);
/* The flags of a command that starts at its first word, under their long names. */
ll_status ll_command_read(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words);
/* The long name of a word such as --tp=2, for an engine whose row has no reader of its own. */
const char *ll_command_flag_name(ll_arena *arena, ll_server server, const ll_profiles *laws, const char *word);
/* Takes one flag, as options->server spells it. `name` has no dashes in front. */
ll_status ll_options_set(ll_options *options, ll_arena *arena, const char *name, const char *value);
/* A flag's or a variable's whole number. It is unknown where it is absent or -1, which means "choose". */
ll_status ll_settings_count(ll_maybe *out, const ll_settings *settings, const char *name);
/* The same, but `otherwise` for any value that is no such number. */
uint64_t ll_settings_count_or(const ll_settings *settings, const char *name, uint64_t otherwise);

/* Stands for the first host's address in a command. */
#define LL_HEAD_ADDRESS "HEAD_ADDRESS"

/* How several hosts become one server. All are NULL where there is nothing to add. */
typedef struct {
    const char *flags;  /* for the first host's command */
    const char *before; /* a command that the first host runs before that; or NULL */
    const char *worker; /* for the other hosts: with `before` a command, and else flags to add to the first host's */
} ll_joining;

/* What a command is written from. The parallel sizes come from `split`. */
typedef struct {
    const ll_profiles *laws;
    const ll_checkpoint *checkpoint;
    const ll_options *options;
    const ll_split_sizes *split;
} ll_serving;

/* `name`, in the folder of the program that was pasted, since another installation may come first in PATH. */
void ll_command_write_program(ll_buffer *text, const ll_options *options, const char *name);
/* The flags as they were given, but for the model and for secrets. */
void ll_command_write_given(ll_buffer *text, const ll_options *options);

#endif
