#include "rules/launch_files.h"

#include "base/text.h"
#include "rules/named_inputs.h"
#include "rules/verdict.h"

#include <string.h>

const ll_input *ll_input_counterpart(const ll_inputs *others, const ll_inputs *own, const ll_input *input)
{
    size_t place = 0;
    for (const ll_input *before = own->items; before < input; before++)
        place += ll_equal(before->option, input->option);
    LL_EACH (other, *others)
        if (ll_equal(other->option, input->option) && !place--)
            return other;
    return NULL;
}

static bool is_read(const ll_launch *launch, const char *name)
{
    return !ll_ends_with(name, ".py") || ll_strings_have(&launch->flags, "trust-remote-code=true");
}

static ll_conclusion are_same(const ll_input_file *a, const ll_input_file *b)
{
    if (a->stamp.size != b->stamp.size)
        return LL_ANSWER_NO;
    if (ll_digest_is_set(&a->stamp.content) && ll_digest_is_set(&b->stamp.content))
        return ll_digest_same(&a->stamp.content, &b->stamp.content) ? LL_ANSWER_YES : LL_ANSWER_NO;
    if (*a->blob.hex && *b->blob.hex)
        return ll_equal(a->blob.hex, b->blob.hex) ? LL_ANSWER_YES : LL_ANSWER_NO;
    return LL_ANSWER_UNKNOWN;
}

/* "tokenizer.json", "adapter_config.json in /adapters/sql", or "file behind --chat-template" */
static const char *file_text(ll_arena *arena, const ll_input *input, const char *name)
{
    if (ll_equal(input->option, LL_OWN_FILES))
        return name;
    return *name ? ll_format(arena, "%s in %s", name, input->name)
                 : ll_format(arena, "file behind %s", ll_option_spelled(arena, input->option));
}

/* An engine that is given a Hub id downloads only what it reads, so a cache may lack some of a commit's files. */
static void compare_listings(ll_comparison *work, const ll_input *ran, const ll_input *here)
{
    const ll_launch *launch = work->match.launch;
    bool same_commit = ran->commit && ll_equal(ran->commit, here->commit);
    LL_EACH (had, ran->files) {
        const ll_input_file *file = ll_input_find(here, had->stamp.name);
        ll_conclusion same = file ? are_same(had, file) : had->listed && same_commit ? LL_ANSWER_YES : LL_ANSWER_NO;
        if (same == LL_ANSWER_YES || !is_read(launch, had->stamp.name))
            continue;
        const char *text = file_text(work->arena, here, had->stamp.name);
        if (same == LL_ANSWER_UNKNOWN)
            ll_comparison_differs(work, LL_UNKNOWN_FILES, "a %s that may be this one: the Hub gives no digest of it",
                                  text);
        else
            ll_comparison_differs(work, LL_OTHER_CONTENT, file ? "another %s" : "a %s, which this copy lacks", text);
    }
    LL_EACH (file, here->files)
        if (!ll_input_find(ran, file->stamp.name) && is_read(launch, file->stamp.name) &&
            !(ran->cached_only && same_commit && file->listed))
            ll_comparison_differs(work, LL_OTHER_CONTENT, "no %s", file_text(work->arena, here, file->stamp.name));
}

static void compare_input(ll_comparison *work, const ll_input *ran, const ll_input *here)
{
    const char *option = ll_option_spelled(work->arena, ran->option);
    bool own = ll_equal(ran->option, LL_OWN_FILES),
         in_image = ll_runtime_is_image(&work->match.launch->runtime.digests);
    if (here->unmounted && ran->path && !ran->unmounted && in_image)
        ll_comparison_differs(work, LL_OTHER_CONTENT, "%s on a volume, and no volume here covers %s", ran->name,
                              here->name);
    else if (here->unmounted && here->state == LL_INPUT_READ)
        ll_comparison_assumes(work, "No volume covers %s, so the image is taken to hold what you named for it.",
                              here->name);
    if (ran->state == LL_INPUT_UNREAD)
        ll_comparison_assumes(work, "The launch could not read what %s names, so only that name was compared.", option);
    else if (here->state == LL_INPUT_IN_IMAGE && in_image)
        ll_comparison_assumes(work, "No mount covers %s, so it is taken to be the image's own, as in the launch.",
                              here->name);
    else if (here->state != LL_INPUT_READ && own)
        ll_comparison_differs(work, LL_UNKNOWN_FILES, "tokenizer files that may be these: theirs cannot be read now");
    else if (here->state == LL_INPUT_UNREAD || here->state == LL_INPUT_IN_IMAGE)
        ll_comparison_differs(work, LL_UNKNOWN_FILES,
                              "a %s that may be this one: %s cannot be read from here (--mount PATH=COPY names a copy)",
                              option, here->name);
    else if (here->state != ran->state)
        ll_comparison_differs(work, LL_OTHER_CONTENT,
                              here->state == LL_INPUT_ABSENT ? "the %s that %s names, which is not here"
                                                             : "no %s, which %s names",
                              here->name, option);
    else
        compare_listings(work, ran, here);
}

/* The engine would not start without these. They are inert, so the launch need not have had them. */
static void require_presence(ll_comparison *work)
{
    LL_EACH (input, work->row->candidate->inputs) {
        const char *option = ll_option_spelled(work->arena, input->option);
        if (input->use != LL_USE_PRESENCE)
            continue;
        if (input->state == LL_INPUT_ABSENT)
            ll_comparison_differs(work, LL_OTHER_OPTIONS,
                                  "no %s %s, which is missing, or is not the kind of file that the flag takes", option,
                                  input->name);
        else if (input->state == LL_INPUT_READ)
            ll_comparison_assumes(work, "What %s names is never read here, and is taken to be valid.", option);
        else
            ll_comparison_assumes(work, "What %s names cannot be seen from here, and is taken to exist.", option);
    }
}

/* All that a launch of 0.1.0 allows. The row's copy may have more files: an engine downloads only what it reads. */
static void compare_sizes(ll_comparison *work)
{
    const ll_launch *launch = work->match.launch;
    ll_strings named = {0};
    LL_EACH (had, launch->companions) {
        const ll_shard *here = NULL;
        LL_EACH (file, work->row->candidate->checkpoint.manifest.companions)
            here = ll_equal(file->name, had->name) ? file : here;
        if (is_read(launch, had->name) && (!here || here->size != had->size))
            ll_comparison_differs(work, LL_OTHER_CONTENT, here ? "another %s" : "a %s, which this copy lacks",
                                  had->name);
    }
    LL_EACH (input, work->row->candidate->inputs) {
        const char *option = ll_option_spelled(work->arena, input->option);
        if (input->use != LL_USE_PRESENCE && !ll_equal(input->option, LL_OWN_FILES) && !ll_strings_have(&named, option))
            LL_PUSH(work->arena, named, option);
    }
    ll_comparison_assumes(
        work,
        "The launch was recorded by Loadline 0.1.0, which did not record chat templates, generation configs or the "
        "driver, and compared tokenizer files and the model's own code by size alone. A new launch records them all.");
    if (named.count)
        ll_comparison_assumes(work, "The files behind %s are those of the launch: only their names were compared.",
                              ll_join(work->arena, &named, " and "));
}

void ll_compare_files(ll_comparison *work)
{
    static const ll_input unread = {.option = LL_OWN_FILES, .name = "the model"};
    const ll_launch *launch = work->match.launch;
    if (!launch->inputs.count)
        compare_sizes(work);
    LL_EACH (ran, launch->inputs) {
        const ll_input *here = ll_input_counterpart(&work->row->candidate->inputs, &launch->inputs, ran);
        if (here || ll_equal(ran->option, LL_OWN_FILES)) /* a flag that one side lacks differs as an option */
            compare_input(work, ran, here ? here : &unread);
    }
    if (launch->form == LL_LAUNCH_SERVED)
        require_presence(work);
}

bool ll_worker_has_files(const ll_launch *worker, const ll_launch *head)
{
    LL_EACH (ran, head->inputs) {
        const ll_input *own = ll_input_counterpart(&worker->inputs, &head->inputs, ran);
        for (size_t i = 0; own && i < own->files.count; i++) {
            const ll_input_file *had = ll_input_find(ran, own->files.items[i].stamp.name);
            if (had && are_same(had, &own->files.items[i]) == LL_ANSWER_NO)
                return false;
        }
    }
    return true;
}
