#include "ledger/reading.h"

#include "ledger/auditing.h"

enum {
    SMALL_PAGES = 256 /* a ledger of no more is audited in about the time that a check takes */
};

/* Fails on a fault, and otherwise marks the pages as audited. */
static ll_status audit(ll_ledger *ledger)
{
    ll_arena *scratch = NULL;
    ll_audit report = {0};
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_audit_all(&(ll_auditing){.ledger = ledger, .arena = scratch, .report = &report});
    if (status == LL_OK && report.fault_count)
        status = ll_fail(LL_ERROR, "nothing passes on a damaged ledger: %s. `loadline verify` lists every fault",
                         report.faults.items[0]);
    ledger->reading.audits += status == LL_OK;
    ll_arena_free(scratch);
    return status;
}

/* An earlier state of the file was audited too, and only the anchors tell that it is not the latest. */
static ll_status compare_with_anchors(ll_ledger *ledger)
{
    ll_arena *scratch = NULL;
    ll_audit report = {0};
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_audit_anchors(&(ll_auditing){.ledger = ledger, .arena = scratch, .report = &report});
    ledger->pages.audited &= status == LL_OK && !report.fault_count;
    ledger->reading.anchors_compared = true;
    ll_arena_free(scratch);
    return status;
}

/*
 * Answers from unaudited pages are lost if another process writes before the audit, so it is best done first. That is
 * a waste for a request that then passes nothing, unless the audit is short or later requests gain by it.
 */
static bool should_audit_first(ll_ledger *ledger, ll_access access)
{
    int64_t pages = 0;
    if (!ledger->folder || access == LL_TO_AUDIT || ledger->reading.audit_deferred)
        return false;
    if (ledger->reading.audits) /* a busy writer would otherwise cost an audit for each look-up */
        return ledger->reading.may_keep_lock || ledger->reading.verified;
    if (ledger->audits_first || ll_pages_can_be_saved(&ledger->pages))
        return true;
    ledger->reading.audit_deferred =
        ll_sql_count(&pages, ledger, "PRAGMA page_count", NULL) != LL_OK || pages > SMALL_PAGES;
    return !ledger->reading.audit_deferred;
}

static void roll_back(ll_ledger *ledger)
{
    if (!sqlite3_get_autocommit(ledger->database))
        sqlite3_exec(ledger->database, "ROLLBACK", NULL, NULL, NULL);
}

/* SQLite reads the first page again if any process has written since, and that page counts the writes. */
static ll_status lock(ll_ledger *ledger, ll_access access)
{
    ll_pages *pages = &ledger->pages;
    ll_reading_state *state = &ledger->reading;
    if (!sqlite3_get_autocommit(ledger->database) && access != LL_TO_WRITE && pages->audited)
        return LL_OK; /* the last look-up kept its lock */
    roll_back(ledger);
    if (pages->changed) {
        sqlite3_db_release_memory(ledger->database);
        ll_pages_forget(pages);
    }
    pages->phase = LL_PAGES_LOCKING;
    /* A deferred transaction that reads before it writes fails at once when another writer got in between. */
    ll_status status = ll_sql_step(ledger, access == LL_TO_WRITE ? "BEGIN IMMEDIATE" : "BEGIN", NULL, NULL, NULL);
    status = status == LL_OK ? ll_sql_step(ledger, "PRAGMA schema_version", NULL, NULL, NULL) : status;
    pages->phase = LL_PAGES_READING;
    LL_TRY(status);
    if (pages->forgotten) { /* SQLite must forget its pages too, and the schema that it parsed from them */
        sqlite3_db_release_memory(ledger->database);
        LL_TRY(ll_sql_script(ledger, "PRAGMA writable_schema = RESET"));
        state->reads = state->reads == LL_READS_TRUE ? LL_READS_TRUE : LL_READS_LOST;
        state->anchors_compared = pages->forgotten = false;
    }
    return pages->audited && !state->anchors_compared ? compare_with_anchors(ledger) : LL_OK;
}

ll_status ll_reading_enter(ll_ledger *ledger, ll_access access)
{
    ledger->reading.inside = true;
    ll_status status = lock(ledger, access);
    if (status == LL_OK && !ledger->pages.audited && should_audit_first(ledger, access) && audit(ledger) != LL_OK) {
        ledger->reading.audit_deferred = true;
        roll_back(ledger); /* SQLite refuses to write in a transaction that has met a damaged page */
        status = lock(ledger, access);
    }
    ledger->reading.inside = status == LL_OK;
    if (status != LL_OK)
        roll_back(ledger);
    else if (access == LL_TO_WRITE)
        ledger->pages.phase = LL_PAGES_WRITING;
    return status;
}

ll_status ll_reading_leave(ll_ledger *ledger, ll_status status)
{
    ll_reading_state *state = &ledger->reading;
    bool keeps_lock = state->may_keep_lock && state->audits > 1 && ledger->pages.phase != LL_PAGES_WRITING;
    status = status == LL_OK && !keeps_lock ? ll_sql_step(ledger, "COMMIT", NULL, NULL, NULL) : status;
    state->inside = false;
    if (ledger->pages.changed)
        state->reads = LL_READS_LOST;
    else if (state->reads != LL_READS_LOST)
        state->reads = ledger->pages.audited ? LL_READS_TRUE : LL_READS_UNAUDITED;
    /* What a rollback restores comes from the journal, which is not hashed. */
    if (status != LL_OK && ledger->pages.phase == LL_PAGES_WRITING)
        ll_pages_mark_changed(&ledger->pages);
    ledger->pages.phase = LL_PAGES_READING;
    if (status != LL_OK)
        roll_back(ledger);
    return status;
}

void ll_ledger_audit_first(ll_ledger *ledger)
{
    ledger->audits_first = true;
}

void ll_ledger_keep_lock(ll_ledger *ledger, bool keep)
{
    ledger->reading.may_keep_lock = keep;
    if (!keep)
        roll_back(ledger);
}

void ll_ledger_begin_reading(ll_ledger *ledger)
{
    ledger->reading = (ll_reading_state){0};
    if (ledger->folder && !ledger->pages.audited) /* another process may have audited it by now */
        ll_pages_mark_changed(&ledger->pages);
}

ll_status ll_ledger_verify_reads(ll_ledger *ledger)
{
    ll_reading_state *state = &ledger->reading;
    if (!ledger->folder)
        return LL_OK;
    if (state->reads != LL_READS_TRUE || !(state->verified || state->audits)) {
        LL_TRY(ll_reading_enter(ledger, LL_TO_AUDIT));
        LL_TRY(ll_reading_leave(ledger, ledger->pages.audited ? LL_OK : audit(ledger)));
    }
    if (state->reads != LL_READS_TRUE)
        return ll_fail(LL_ERROR,
                       "nothing passes, because the ledger %s changed after it was read and before it was audited; try "
                       "again",
                       ledger->path);
    state->verified = ledger->audits_first = true;
    state->audit_deferred = false;
    return LL_OK;
}
