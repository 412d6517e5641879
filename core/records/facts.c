#include "core/records/facts.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "deploy/yaml.h"
#include "rules/common/device.h"
#include "rules/model/checkpoint.h"
#include "rules/rulebook.h"

enum {
    MOST_FACTS = 4096 /* of a section */
};

static const char *const sections[] = {[LL_ABOUT_CHECKPOINT] = "checkpoints",
                                       [LL_ABOUT_RUNTIME] = "runtimes",
                                       [LL_ABOUT_READING] = "readings",
                                       [LL_ABOUT_DEVICE] = "devices"};

static ll_status store(ll_facts_receipt *receipt, ll_session *session, ll_draft draft)
{
    ll_record record;
    bool added = false;
    LL_TRY(ll_session_record(&record, &added, session, draft));
    LL_PUSH(session->arena, receipt->records, record);
    receipt->added += added;
    return LL_OK;
}

/* A record is for ever, so what the rules could not use later is refused now. */
static ll_status try_out(ll_arena *arena, const ll_transcription *fact)
{
    ll_contents contents;
    const ll_catalog *catalog = NULL;
    if (fact->about == LL_ABOUT_CHECKPOINT)
        return ll_contents_derive(&contents, arena,
                                  &(ll_checkpoint){.kind = LL_CHECKPOINT_REPORTED, .report = fact->checkpoint}, NULL);
    if (fact->about != LL_ABOUT_DEVICE)
        return LL_OK;
    LL_TRY(ll_rulebook_catalog(&catalog));
    if (!ll_chip_has_target(fact->device.chip) && !ll_catalog_find(catalog, fact->device.device))
        return ll_fail(LL_EINVALID,
                       "'%s' is not in the device catalog, which `loadline devices` lists; to describe a new GPU, give "
                       "its 'capability' too, such as 8.6, or an AMD GPU's 'target', such as gfx1100",
                       fact->device.device);
    return LL_OK;
}

static ll_status add_fact(ll_facts_receipt *receipt, ll_session *session, ll_about about, json_t *written,
                          const char *source)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, written);
    ll_transcription fact;
    ll_draft draft = {.kind = LL_KIND_TRANSCRIPTION};
    json_t *body = NULL;
    LL_TRY(status);
    LL_TRY(ll_json_keep(&body, session->arena, ll_transcription_encode(about, written, source)));
    LL_TRY(ll_transcription_check_keys(about, written));
    LL_TRY(ll_transcription_decode(&fact, session->arena, body, &(ll_digest){{0}}));
    LL_TRY(try_out(session->arena, &fact));
    LL_TRY(ll_transcription_subject(&draft.subject_name, &draft.subject, session->arena, &fact));
    draft.fields = json_incref(body);
    LL_TRY(store(receipt, session, draft));
    if (about != LL_ABOUT_RUNTIME)
        return LL_OK;
    ll_binding binding = {.name = ll_field_text(fields, "name", LL_OPTIONAL),
                          .from = ll_field_time(fields, "from", LL_OPTIONAL),
                          .what = LL_NAMES_RUNTIME,
                          .runtime = fact.runtime.digests};
    if (status != LL_OK || !binding.name)
        return status;
    return binding.from ? store(receipt, session, ll_binding_draft(session->arena, &binding))
                        : ll_session_bind(session, &binding);
}

/* Without a date of its own, each would undo the other. */
static ll_status check_names(const json_t *runtimes)
{
    for (size_t i = 0; i < json_array_size(runtimes); i++) {
        const json_t *a = json_array_get(runtimes, i), *name = json_object_get(a, "name"),
                     *since = json_object_get(a, "from");
        for (size_t j = 0; j < i; j++) {
            const json_t *b = json_array_get(runtimes, j);
            if (json_equal(name, json_object_get(b, "name")) &&
                (!since || !json_object_get(b, "from") || json_equal(since, json_object_get(b, "from"))))
                return ll_fail(LL_EINVALID,
                               "runtimes %zu and %zu have one name; give each the date `from` which it meant them",
                               j + 1, i + 1);
        }
    }
    return LL_OK;
}

static ll_status add_all(ll_facts_receipt *receipt, ll_session *session, const json_t *root)
{
    ll_status status = LL_OK;
    if (json_object_get(root, "payloadType") || json_object_get(root, "predicateType"))
        return ll_fail(LL_EINVALID, "this is a record, not a facts file: whatever `add` takes is only reported. "
                                    "`loadline import` takes signed records, from a key with the right role");
    ll_fields fields = ll_fields_of(&status, root);
    ll_fields_allow(fields, "source checkpoints runtimes readings devices");
    const char *source = ll_field_text(fields, "source", LL_OPTIONAL);
    for (size_t about = 0; about < LL_COUNT(sections); about++) {
        const json_t *facts = ll_field_array(fields, sections[about], LL_OPTIONAL);
        LL_TRY(ll_require_at_most(json_array_size(facts), MOST_FACTS, sections[about]));
        LL_TRY(about == LL_ABOUT_RUNTIME ? check_names(facts) : LL_OK);
        for (size_t i = 0; i < json_array_size(facts); i++)
            LL_TRY_IN(add_fact(receipt, session, (ll_about)about, json_array_get(facts, i), source), "%s, item %zu",
                      sections[about], i + 1);
    }
    return status != LL_OK || receipt->records.count ? status : ll_fail(LL_EINVALID, "it holds no facts");
}

ll_status ll_facts_add(ll_facts_receipt *out, ll_session *session, const char *path)
{
    json_t *root = NULL;
    *out = (ll_facts_receipt){0};
    ll_span raw;
    LL_TRY(ll_yaml_read(&root, &raw, session->arena, path));
    path = ll_path_shown(path);
    LL_TRY(ll_refuse_secrets(session->arena, raw.data, path));
    LL_TRY(ll_ledger_begin(session->ledger));
    LL_TRY_IN(ll_ledger_end(session->ledger, add_all(out, session, root)), "%s", path);
    return LL_OK;
}
