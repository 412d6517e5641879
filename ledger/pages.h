/*
 * The hash of each page of a ledger's file. They tell a connection whether what it reads has passed an audit, at a cost
 * that depends only on how many pages it reads. Not for use outside this folder.
 *
 * When an audit finds no fault, the hashes are saved beside the anchors (ledger/anchors.h) as a Merkle tree of two
 * levels, signed with the user's author key. A write that read only audited pages brings them up to date. SQLite's
 * answer to any query, an empty one included, follows from the pages that it read, so this covers every table and
 * index. docs/formats.md describes the file.
 */
#ifndef LL_LEDGER_PAGES_H
#define LL_LEDGER_PAGES_H

#include "receipts/merkle.h"

enum {
    LL_PAGE_SIZE = 4096 /* what is hashed at once, whatever SQLite's own page size is */
};

typedef struct {
    const char *folder; /* for the saved hashes; NULL keeps them in memory alone */
    enum {
        LL_PAGES_READING,
        LL_PAGES_LOCKING, /* SQLite holds no page yet, so a change to the file starts the hashes afresh */
        LL_PAGES_WRITING, /* in this connection's own transaction, whose writes are believed */
    } phase;
    bool audited;    /* every page that was read since ll_pages_forget belongs to one audited state of the file */
    bool changed;    /* a page is no longer as it was read, so nothing is known until ll_pages_forget */
    bool forgotten;  /* set by ll_pages_forget, for the caller to clear once SQLite has dropped its cached pages */
    ll_arena *arena; /* made at the first read */
    LL_LIST(struct ll_page_group) groups;
} ll_pages;

/* Frees the hashes. The next read starts from the saved ones. */
void ll_pages_forget(ll_pages *pages);
void ll_pages_mark_changed(ll_pages *pages);
/* For each page that SQLite reads or writes, while it holds a lock on the file. A mismatch only sets the flags. */
ll_status ll_pages_note_read(ll_pages *pages, uint64_t number, const void *bytes);
ll_status ll_pages_note_write(ll_pages *pages, uint64_t number, const void *bytes);
/* After an audit that read every page in use and found no fault. It saves them too. */
ll_status ll_pages_mark_audited(ll_pages *pages);

/* Does nothing unless they are audited. A failure costs only a later audit, so none is reported. */
void ll_pages_save(ll_pages *pages);
/* Whether the user has a key to sign them with, and a folder to save them in. */
bool ll_pages_can_be_saved(const ll_pages *pages);
void ll_pages_remove_saved(const ll_pages *pages);

#endif
