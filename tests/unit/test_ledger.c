/* A ledger's handle that serves many requests, while others write to its file or edit it. */
#include "support.h"

#include "base/file.h"
#include "ledger/sql.h"
#include "receipts/binding.h"
#include "receipts/keyring.h"

#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS = 8,
    ROUNDS = 10,
    LARGE = 2000 /* records, which is too many to audit on the chance that a request passes */
};

static char home[64];
static const char *folder, *file;
static ll_key *key;

static int remove_one(const char *path, const struct stat *about, int type, struct FTW *walk)
{
    (void)about, (void)type, (void)walk;
    return remove(path);
}

static int set_up(void **state)
{
    support_setup(state);
    assert_non_null(mkdtemp(strcpy(home, "/tmp/loadline-test-XXXXXX")));
    setenv("XDG_CONFIG_HOME", home, 1);
    setenv("XDG_STATE_HOME", home, 1);
    folder = ll_path_join(arena, home, "ledger");
    file = ll_path_join(arena, folder, LL_LEDGER_FILE);
    assert_ok(ll_keyring_ensure(&key, arena, LL_AUTHOR_KEY));
    return 0;
}

static int tear_down(void **state)
{
    return support_teardown(state) | nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

#define LEDGER_TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

static ll_ledger *opened(void)
{
    ll_ledger *ledger = NULL;
    assert_ok(ll_ledger_open(&ledger, arena, folder, LL_DEFAULT_LOCK_WAIT_MS));
    return ledger;
}

/* Stands for another user, whose writes leave this one's saved hashes behind. */
static ll_ledger *opened_elsewhere(void)
{
    setenv("XDG_STATE_HOME", ll_path_join(arena, home, "elsewhere"), 1);
    ll_ledger *ledger = opened();
    setenv("XDG_STATE_HOME", home, 1);
    return ledger;
}

static ll_status put_names(ll_arena *scratch, ll_ledger *ledger, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        ll_record record;
        ll_binding binding = {.name = ll_format(scratch, "name-%zu", i), .what = LL_NAMES_CHECKPOINT};
        LL_TRY(ll_digest_of(&binding.manifest, ll_span_of(binding.name)));
        LL_TRY(ll_record_make(&record, scratch, &(ll_producer){"loadline", key}, ll_binding_draft(scratch, &binding),
                              ll_now()));
        LL_TRY(ll_ledger_put(&(bool){false}, scratch, ledger, &record));
    }
    return LL_OK;
}

static ll_status add(ll_ledger *ledger, size_t first, size_t count)
{
    ll_arena *scratch = NULL;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_ledger_begin(ledger));
    status = ll_ledger_end(ledger, put_names(scratch, ledger, first, count));
done:
    ll_arena_free(scratch);
    return status;
}

/* SIZE_MAX for a failure. */
static size_t count_names(ll_ledger *ledger)
{
    ll_arena *scratch = NULL;
    ll_digests ids;
    ll_query names = {.type = ll_kind_about(LL_KIND_BINDING)->type};
    bool found = ll_arena_new(&scratch) == LL_OK && ll_ledger_candidates(&ids, scratch, ledger, names) == LL_OK;
    ll_arena_free(scratch);
    return found ? ids.count : SIZE_MAX;
}

static void assert_passes_with(ll_ledger *ledger, size_t names)
{
    ll_ledger_begin_reading(ledger);
    assert_int_equal(count_names(ledger), names);
    assert_ok(ll_ledger_verify_reads(ledger));
}

static void edit(const char *script)
{
    sqlite3 *database = NULL;
    assert_int_equal(sqlite3_open(file, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static ll_span saved_file(void)
{
    ll_span bytes;
    assert_ok(ll_file_read(&bytes, arena, file, SIZE_MAX / 2));
    return bytes;
}

/* In place, since the handles keep it open. */
static void restore_file(ll_span bytes)
{
    FILE *stream = fopen(file, "we");
    assert_non_null(stream);
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, stream), bytes.size);
    assert_int_equal(fclose(stream), 0);
}

DEFINE_TEST(a_handle_sees_what_others_write_without_growing)
{
    ll_ledger *reader = opened(), *writers[] = {opened(), opened_elsewhere(), reader};
    size_t size = ll_arena_size(arena);
    for (size_t i = 0; i < 150; i++) {
        assert_ok(add(writers[i % LL_COUNT(writers)], i, 1));
        assert_passes_with(reader, i + 1);
    }
    assert_int_equal(ll_arena_size(arena), size);
}

DEFINE_TEST(a_write_during_a_request_does_not_fail_it)
{
    ll_ledger *reader = opened(), *writers[] = {opened(), opened_elsewhere()};
    for (size_t i = 0; i < LL_COUNT(writers); i++) {
        ll_ledger_begin_reading(reader);
        assert_int_equal(count_names(reader), 2 * i);
        assert_ok(add(writers[i], 2 * i, 1));
        assert_int_equal(count_names(reader), 2 * i + 1);
        assert_ok(add(writers[i], 2 * i + 1, 1));
        assert_ok(ll_ledger_verify_reads(reader));
    }
}

DEFINE_TEST(a_busy_writer_does_not_cost_an_audit_for_each_look_up)
{
    ll_ledger *reader = opened(), *writer = opened_elsewhere();
    size_t names = 0;
    ll_ledger_set_lock_wait(writer, 1);
    for (unsigned may_pass = 0; may_pass < 2; may_pass++) {
        ll_ledger_begin_reading(reader);
        ll_ledger_keep_lock(reader, may_pass);
        for (size_t i = 0; i < ROUNDS; i++) {
            names += add(writer, names, 1) == LL_OK;
            assert_int_equal(count_names(reader), names);
        }
        assert_int_equal(names, ROUNDS + 2 * may_pass);
        assert_int_equal(reader->reading.audits, 1 + may_pass);
    }
    assert_ok(ll_ledger_verify_reads(reader));
    assert_ok(add(reader, names++, 1));
    assert_int_equal(count_names(reader), names);
    ll_ledger_keep_lock(reader, false);
    assert_ok(add(writer, names++, 1));
    assert_passes_with(reader, names);
}

DEFINE_TEST(an_edit_that_is_undone_before_the_audit_passes_nothing)
{
    static const char *const edits[] = {
        "DELETE FROM topics",
        "ALTER TABLE topics RENAME TO kept; CREATE VIEW topics AS SELECT * FROM kept WHERE 0",
    };
    ll_ledger *ledger = opened();
    assert_ok(add(ledger, 0, 3));
    ll_span whole = saved_file();
    for (size_t i = 0; i < LL_COUNT(edits); i++) {
        edit(edits[i]);
        ll_ledger_begin_reading(ledger);
        assert_int_equal(count_names(ledger), 0);
        assert_fails(ll_ledger_verify_reads(ledger), LL_ERROR, "damaged");
        restore_file(whole);
        assert_fails(ll_ledger_verify_reads(ledger), LL_ERROR, "changed after it was read");
        assert_passes_with(ledger, 3);
    }
}

DEFINE_TEST(a_rollback_that_is_undone_before_the_audit_passes_nothing)
{
    ll_span hashes;
    ll_ledger *ledger = opened();
    const char *path = ll_path_join(arena, ledger->anchors, "pages");
    assert_ok(add(ledger, 0, 1));
    ll_span earlier = saved_file();
    assert_ok(ll_file_read(&hashes, arena, path, SIZE_MAX / 2));
    assert_ok(add(ledger, 1, 1));
    ll_span later = saved_file();
    assert_passes_with(ledger, 2);
    restore_file(earlier);
    assert_ok(ll_file_write(arena, path, hashes, 0600, LL_FILE_REPLACE));
    ll_ledger_begin_reading(ledger);
    assert_int_equal(count_names(ledger), 1);
    restore_file(later);
    assert_fails(ll_ledger_verify_reads(ledger), LL_ERROR, "changed after it was read");
}

DEFINE_TEST(a_schema_that_was_edited_is_not_remembered)
{
    assert_ok(add(opened(), 0, 3));
    edit("PRAGMA schema_version = 1000");
    ll_span whole = saved_file();
    edit("ALTER TABLE topics RENAME TO kept; CREATE VIEW topics AS SELECT * FROM kept WHERE 0;"
         "PRAGMA schema_version = 1000");
    ll_ledger *ledger = opened();
    assert_int_equal(count_names(ledger), 0);
    restore_file(whole);
    assert_passes_with(ledger, 3);
}

DEFINE_TEST(a_look_up_after_the_verification_is_verified_too)
{
    ll_ledger *ledger = opened();
    assert_ok(add(ledger, 0, 3));
    assert_passes_with(ledger, 3);
    edit("DELETE FROM topics");
    assert_int_equal(count_names(ledger), SIZE_MAX);
    assert_contains(ll_error(), "damaged");
}

DEFINE_TEST(a_write_that_is_rolled_back_leaves_the_hashes_true)
{
    ll_ledger *ledger = opened();
    assert_ok(add(ledger, 0, 3));
    assert_ok(ll_sql_script(ledger, "PRAGMA cache_size = 10")); /* so that pages reach the file before the end */
    assert_ok(ll_ledger_begin(ledger));
    assert_ok(put_names(arena, ledger, 3, 200));
    assert_int_equal(ll_ledger_end(ledger, LL_EINVALID), LL_EINVALID);
    assert_ok(add(ledger, 3, 1));
    assert_true(opened()->pages.audited);
    assert_passes_with(ledger, 4);
}

DEFINE_TEST(a_rollback_whose_journal_was_emptied_is_not_believed)
{
    ll_ledger *ledger = opened();
    assert_ok(add(ledger, 0, 3));
    assert_ok(ll_sql_script(ledger, "PRAGMA cache_size = 10"));
    assert_ok(ll_ledger_begin(ledger));
    assert_ok(put_names(arena, ledger, 3, 200));
    assert_int_equal(truncate(ll_format(arena, "%s-journal", file), 0), 0);
    assert_int_equal(ll_ledger_end(ledger, LL_EINVALID), LL_EINVALID);
    ll_ledger_begin_reading(ledger);
    assert_int_equal(ll_ledger_verify_reads(ledger), LL_ERROR);
}

DEFINE_TEST(a_large_ledger_without_saved_hashes_is_audited_only_to_pass)
{
    assert_ok(add(opened(), 0, LARGE));
    setenv("XDG_STATE_HOME", file, 1); /* no folder can be made there */
    ll_ledger *ledger = opened();
    ll_ledger_begin_reading(ledger);
    assert_int_equal(count_names(ledger), LARGE);
    assert_false(ledger->pages.audited);
    assert_ok(ll_ledger_verify_reads(ledger));
    ll_ledger_begin_reading(ledger);
    assert_true(ledger->pages.audited);
    ll_ledger_audit_first(ledger = opened());
    assert_int_equal(count_names(ledger), LARGE);
    assert_true(ledger->pages.audited);
}

DEFINE_TEST(the_wait_for_a_lock_can_be_set)
{
    ll_ledger *holder = opened(), *waiter = opened();
    assert_ok(ll_ledger_begin(holder));
    ll_ledger_set_lock_wait(waiter, 1);
    assert_fails(ll_ledger_begin(waiter), LL_ERROR, "another process has held it");
    assert_ok(ll_ledger_end(holder, LL_OK));
    assert_ok(add(waiter, 0, 1));
}

typedef struct {
    pthread_t thread;
    ll_ledger *ledger;
    size_t first;
    bool passed;
} worker;

static void *write_and_check(void *context)
{
    worker *self = context;
    self->passed = true;
    for (size_t i = 0; self->passed && i < ROUNDS; i++) {
        ll_ledger_begin_reading(self->ledger);
        self->passed = add(self->ledger, self->first + i, 1) == LL_OK && count_names(self->ledger) != SIZE_MAX &&
                       self->ledger->pages.audited && ll_ledger_verify_reads(self->ledger) == LL_OK;
    }
    return NULL;
}

DEFINE_TEST(threads_share_a_file_through_their_own_handles)
{
    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        workers[i] = (worker){.ledger = opened(), .first = i * ROUNDS};
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, write_and_check, &workers[i]), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < THREADS; i++)
        assert_true(workers[i].passed);
    assert_passes_with(opened(), (size_t)THREADS * ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LEDGER_TEST(a_handle_sees_what_others_write_without_growing),
        LEDGER_TEST(a_write_during_a_request_does_not_fail_it),
        LEDGER_TEST(a_busy_writer_does_not_cost_an_audit_for_each_look_up),
        LEDGER_TEST(an_edit_that_is_undone_before_the_audit_passes_nothing),
        LEDGER_TEST(a_rollback_that_is_undone_before_the_audit_passes_nothing),
        LEDGER_TEST(a_schema_that_was_edited_is_not_remembered),
        LEDGER_TEST(a_look_up_after_the_verification_is_verified_too),
        LEDGER_TEST(a_write_that_is_rolled_back_leaves_the_hashes_true),
        LEDGER_TEST(a_rollback_whose_journal_was_emptied_is_not_believed),
        LEDGER_TEST(a_large_ledger_without_saved_hashes_is_audited_only_to_pass),
        LEDGER_TEST(the_wait_for_a_lock_can_be_set),
        LEDGER_TEST(threads_share_a_file_through_their_own_handles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
