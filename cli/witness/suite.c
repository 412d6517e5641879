#include "cli/witness/suite.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/flags.h"
#include "deploy/deployed.h"
#include "deploy/yaml.h"

#define SUITE_KEYS "facts defaults witnesses"
#define WITNESS_KEYS "name expect gate controls file row " LL_ROW_KEYS
#define NOTHING ", so there is nothing to check"

typedef struct {
    const char *path;
    ll_deployments deployments;
} source;

typedef struct {
    ll_suite *suite;
    const ll_call *call;
    ll_arena *arena;
    const json_t *defaults;  /* or NULL */
    json_t *names;           /* of the witnesses so far */
    LL_LIST(source) sources; /* standard input can be read only once */
    const char *place;       /* of what is being read, with "\n" between its steps */
} reader;

/* Moves there, so that an error has its line. A mistyped key would otherwise expect nothing. */
static ll_status enter(reader *it, const char *place, json_t *mapping, const char *keys)
{
    ll_strings known = ll_split(it->arena, keys, " ");
    const char *key = NULL;
    json_t *value = NULL;
    it->place = place;
    json_object_foreach (mapping, key, value) {
        if (ll_strings_have(&known, key))
            continue;
        it->place = ll_format(it->arena, "%s\n%s", place, key);
        return ll_fail(LL_EINVALID, "unknown key '%s'; the keys here are: %s", key, keys);
    }
    return LL_OK;
}

static ll_status read_expectation(const ll_expectation **out, reader *it, const char *place, const json_t *entry,
                                  const char *key)
{
    json_t *mapping = json_object_get(entry, key);
    if (!mapping)
        return LL_OK;
    LL_TRY_IN(enter(it, ll_format(it->arena, "%s\n%s", place, key), mapping, LL_EXPECT_KEYS), "%s", key);
    LL_TRY_IN(ll_expectation_read(out, it->arena, mapping), "%s", key);
    return LL_OK;
}

static ll_status read_gate(ll_witness *out, reader *it, const char *place, json_t *value)
{
    if (!(out->gate = ll_arena_alloc(it->arena, 1, sizeof *out->gate)))
        return ll_fail_memory();
    LL_TRY(enter(it, ll_format(it->arena, "%s\ngate", place), value, LL_GATE_KEYS));
    return ll_gate_demand_read(out->gate, it->arena, value, it->suite->folder);
}

static ll_status read_control(ll_witness *witness, reader *it, const char *place, json_t *entry)
{
    ll_control control;
    LL_TRY(enter(it, place, entry, LL_CONTROL_KEYS));
    LL_TRY(ll_control_read(&control, it->arena, entry));
    if (!witness->expected && (control.of_row || json_object_get(entry, "then")))
        return ll_fail(LL_EINVALID, "this witness has no deployment; a gate's controls are drop, changed and at");
    if (!witness->gate && control.changed)
        return ll_fail(LL_EINVALID, "'changed' is for a witness with a gate");
    LL_TRY(read_expectation(&control.then, it, place, entry, "then"));
    LL_PUSH(it->arena, witness->controls, control);
    return LL_OK;
}

static ll_status load(ll_deployments *out, reader *it, const char *given)
{
    const char *path =
        ll_equal(given, "-") ? given : ll_path_join(it->arena, it->suite->folder, ll_path_expand(it->arena, given));
    LL_EACH (known, it->sources) {
        *out = known->deployments;
        if (ll_equal(known->path, path))
            return LL_OK;
    }
    if (ll_equal(path, "-") && ll_equal(it->suite->path, "-"))
        return ll_fail(LL_EINVALID, "the suite and its 'file' cannot both be standard input");
    ll_overrides overrides = ll_flag_overrides(it->call);
    LL_TRY(ll_deployments_load(out, it->arena, &overrides, path));
    LL_PUSH(it->arena, it->sources, (source){path, *out});
    LL_EACH (facts, out->facts)
        LL_PUSH(it->arena, it->suite->deployments.facts, *facts);
    return LL_OK;
}

static bool expects_admission(const json_t *entry)
{
    const json_t *standing = ll_yaml_at(entry, "expect standing");
    bool admitted = ll_equal(json_string_value(standing), "admitted");
    for (size_t i = 0; i < json_array_size(standing); i++)
        admitted |= ll_equal(json_string_value(json_array_get(standing, i)), "admitted");
    return admitted;
}

/* The defaults only fill in what the file leaves open: a runtime of theirs would hide a new image. */
static ll_status add_file_row(reader *it, ll_request row, const json_t *entry)
{
    ll_request usual = {0};
    ll_request written = row;
    ll_request_detach(&row);
    if (it->defaults)
        LL_TRY(ll_request_read(&usual, it->arena, it->defaults, LL_ROW_KEYS));
    row.on = row.on ? row.on : usual.on;
    row.assume = row.assume ? row.assume : usual.assume;
    const char *name = row.name;
    LL_TRY(ll_request_read(&row, it->arena, entry, WITNESS_KEYS));
    row.name = name;
    /* The row's own paths start from its file's folder, and the suite's from the suite's. */
    const char *beside =
        json_is_string(json_object_get(entry, "model")) ? ll_path_join(it->arena, it->suite->folder, row.model) : NULL;
    if (beside && ll_exists(beside))
        LL_TRY(ll_path_resolve(&row.model, it->arena, beside));
    LL_TRY(ll_deployments_add(&it->suite->deployments, it->arena, &row));
    if (!expects_admission(entry))
        return LL_OK;
    ll_request asked = row;
    row.on = written.on;
    row.runtime = written.runtime;
    bool replaces = !ll_equal(asked.runtime, written.runtime) || (written.on && !ll_equal(asked.on, written.on));
    return replaces ? ll_deployed_add_as_written(&it->suite->deployments, it->arena, &row, &asked) : LL_OK;
}

static ll_status read_file_rows(reader *it, const json_t *entry, const char *file, const char *wanted)
{
    ll_deployments all;
    ll_strings names = {0};
    size_t before = it->suite->deployments.rows.count;
    if (json_object_get(entry, "command"))
        return ll_fail(LL_EINVALID, "the file has the command; give no 'command' beside it");
    LL_TRY(load(&all, it, file));
    LL_EACH (row, all.rows) {
        ll_request named = *row;
        named.name = row->name ? row->name : ll_format(it->arena, "%td", row - all.rows.items + 1);
        LL_PUSH(it->arena, names, named.name);
        if (!wanted || ll_equal(wanted, named.name) ||
            (row->as_written && ll_equal(ll_format(it->arena, "%s as written", wanted), named.name)))
            LL_TRY(add_file_row(it, named, entry));
    }
    if (it->suite->deployments.rows.count == before)
        return ll_fail(LL_EINVALID, "%s has no deployment '%s', only: %s", file, wanted,
                       ll_join(it->arena, &names, ", "));
    return LL_OK;
}

static ll_status read_rows(ll_witness *out, reader *it, const json_t *entry)
{
    ll_status status = LL_OK;
    ll_request row = {.folder = it->suite->folder};
    const char *file = ll_field_text(ll_fields_of(&status, entry), "file", LL_OPTIONAL), *wanted = NULL;
    LL_TRY(status);
    if (json_object_get(entry, "row"))
        LL_TRY(ll_yaml_text(&wanted, it->arena, json_object_get(entry, "row")));
    if (!file && (wanted || json_object_get(entry, "file")))
        return ll_fail(LL_EINVALID, "'file' names no file");
    out->first_row = it->suite->deployments.rows.count;
    out->from_file = file;
    if (file) {
        LL_TRY(read_file_rows(it, entry, file, wanted));
    } else {
        LL_TRY(it->defaults ? ll_request_read(&row, it->arena, it->defaults, LL_ROW_KEYS) : LL_OK);
        LL_TRY(ll_request_read(&row, it->arena, entry, WITNESS_KEYS));
        LL_TRY(ll_deployments_add(&it->suite->deployments, it->arena, &row));
    }
    out->row_count = it->suite->deployments.rows.count - out->first_row;
    return LL_OK;
}

static bool describes_a_row(ll_arena *arena, const json_t *entry)
{
    ll_strings keys = ll_split(arena, "file row " LL_ROW_KEYS, " ");
    LL_EACH (key, keys)
        if (json_object_get(entry, *key))
            return true;
    return false;
}

static ll_status read_witness(ll_witness *out, reader *it, const char *place, json_t *entry)
{
    ll_status status = LL_OK;
    LL_TRY(enter(it, place, entry, WITNESS_KEYS));
    ll_fields fields = ll_fields_of(&status, entry);
    ll_field_text(fields, "name", LL_OPTIONAL);
    const json_t *controls = ll_field_array(fields, "controls", LL_OPTIONAL);
    LL_TRY(status);
    if (json_object_get(it->names, out->name))
        return ll_fail(LL_EINVALID, "another witness has this name");
    if (json_object_set_new_nocheck(it->names, out->name, json_true()) != 0)
        return ll_fail_memory();
    if (!json_object_get(entry, "expect") && (!json_object_get(entry, "gate") || describes_a_row(it->arena, entry)))
        return ll_fail(LL_EINVALID, "it has no 'expect', so it could not fail");
    if (json_object_get(entry, "expect"))
        LL_TRY(read_rows(out, it, entry));
    LL_TRY(read_expectation(&out->expected, it, place, entry, "expect"));
    if (json_object_get(entry, "gate"))
        LL_TRY_IN(read_gate(out, it, place, json_object_get(entry, "gate")), "gate");
    for (size_t i = 0; i < json_array_size(controls); i++)
        LL_TRY_IN(
            read_control(out, it, ll_format(it->arena, "%s\ncontrols\n%zu", place, i), json_array_get(controls, i)),
            "control %zu", i + 1);
    return LL_OK;
}

static ll_status read_root(reader *it, json_t *root)
{
    ll_status status = LL_OK;
    ll_suite *suite = it->suite;
    ll_strings *facts = &suite->deployments.facts;
    ll_budget budget = ll_budget_start(it->arena);
    if (json_is_null(root))
        return ll_fail(LL_EINVALID, "it is empty" NOTHING);
    if (json_object_get(root, "deployments") && !json_object_get(root, "witnesses"))
        return ll_fail(LL_EINVALID,
                       "this is a file of deployments; a suite lists 'witnesses', which can name it as 'file'");
    LL_TRY(enter(it, "", root, SUITE_KEYS));
    ll_fields fields = ll_fields_of(&status, root);
    const json_t *entries = ll_field_array(fields, "witnesses", LL_OPTIONAL);
    it->defaults = ll_field_object(fields, "defaults", LL_OPTIONAL).object;
    if (json_is_string(json_object_get(root, "facts")))
        LL_PUSH(it->arena, *facts, ll_field_text(fields, "facts", LL_REQUIRED));
    else
        *facts = ll_field_strings(fields, it->arena, "facts");
    LL_TRY(status);
    LL_EACH (path, *facts)
        *path = ll_path_join(it->arena, suite->folder, ll_path_expand(it->arena, *path));
    if (it->defaults) {
        LL_TRY_IN(enter(it, "defaults", (json_t *)it->defaults, LL_ROW_KEYS), "defaults");
        LL_TRY_IN(ll_request_read(&(ll_request){0}, it->arena, it->defaults, LL_ROW_KEYS), "defaults");
    }
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *name = json_string_value(json_object_get(entry, "name"));
        ll_witness witness = {.name = name && *name ? name : ll_format(it->arena, "#%zu", i + 1)};
        LL_TRY_IN(read_witness(&witness, it, ll_format(it->arena, "witnesses\n%zu", i), entry), "witness '%s'",
                  witness.name);
        LL_PUSH(it->arena, suite->witnesses, witness);
        LL_TRY(ll_budget_check(&budget));
    }
    return suite->witnesses.count ? ll_arena_status(it->arena) : ll_fail(LL_EINVALID, "it lists no witnesses" NOTHING);
}

static size_t line_of(const ll_suite *suite, ll_arena *arena, const char *place)
{
    ll_strings steps = ll_split(arena, place, "\n");
    return ll_yaml_line(arena, suite->text, &steps);
}

ll_status ll_suite_read(ll_suite *out, const ll_call *call, const char *path)
{
    reader it = {.suite = out, .call = call, .arena = call->arena, .place = ""};
    json_t *root = NULL;
    *out = (ll_suite){.path = path, .folder = ll_path_folder(call->arena, path)};
    LL_TRY(ll_yaml_read(&root, &out->text, call->arena, path));
    LL_TRY(ll_json_keep(&it.names, call->arena, json_object()));
    if (read_root(&it, root) == LL_OK)
        return LL_OK;
    const char *why = ll_format(call->arena, "%s", ll_error());
    size_t line = line_of(out, call->arena, it.place);
    return ll_fail(LL_EINVALID, "%s: line %zu: %s", ll_path_shown(path), line, why);
}

size_t ll_suite_line(const ll_suite *suite, ll_arena *arena, const ll_witness *witness, const ll_control *control)
{
    const char *place = ll_format(arena, "witnesses\n%td", witness - suite->witnesses.items);
    return line_of(suite, arena,
                   control ? ll_format(arena, "%s\ncontrols\n%td", place, control - witness->controls.items) : place);
}
