#include "ledger/vfs.h"

#include "base/bytes.h"

#include <pthread.h>
#include <string.h>

enum {
    HEADER_SIZE = 100,
    JOURNAL_FORMAT_AT = 19, /* in the header */
    WAL_FORMAT = 2
};

/* The system's own file follows it in memory. */
typedef struct {
    sqlite3_file base;
    ll_pages *pages;
} hashed_file;

static sqlite3_vfs hashing_vfs, *system_vfs;

static sqlite3_file *inner(sqlite3_file *file)
{
    return (sqlite3_file *)((hashed_file *)file + 1);
}

/* A short read fills the rest with zeros, and the hash covers those. */
static int read_page(unsigned char *out, sqlite3_file *file, uint64_t number)
{
    int result = inner(file)->pMethods->xRead(inner(file), out, LL_PAGE_SIZE, (sqlite3_int64)number * LL_PAGE_SIZE);
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return result;
    return ll_pages_note_read(((hashed_file *)file)->pages, number, out) == LL_OK ? SQLITE_OK : SQLITE_IOERR_NOMEM;
}

static int read_file(sqlite3_file *file, void *out, int size, sqlite3_int64 offset)
{
    unsigned char page[LL_PAGE_SIZE];
    int result = SQLITE_OK;
    /* SQLite reads the header alone only to guess the page size, and to see whether its cache is still good. */
    if (offset + size <= HEADER_SIZE)
        return inner(file)->pMethods->xRead(inner(file), out, size, offset);
    for (size_t done = 0, part = 0; result == SQLITE_OK && done < (size_t)size; done += part) {
        uint64_t at = (uint64_t)offset + done;
        part = ll_min((size_t)size - done, LL_PAGE_SIZE - at % LL_PAGE_SIZE);
        result = read_page(page, file, at / LL_PAGE_SIZE);
        memcpy((char *)out + done, page + at % LL_PAGE_SIZE, part);
    }
    return result;
}

static int write_file(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    unsigned char page[LL_PAGE_SIZE];
    for (size_t done = 0, part = 0; done < (size_t)size; done += part) {
        uint64_t at = (uint64_t)offset + done;
        part = ll_min((size_t)size - done, LL_PAGE_SIZE - at % LL_PAGE_SIZE);
        int result = part < LL_PAGE_SIZE ? read_page(page, file, at / LL_PAGE_SIZE) : SQLITE_OK;
        if (result != SQLITE_OK)
            return result;
        memcpy(page + at % LL_PAGE_SIZE, (const char *)bytes + done, part);
        if (ll_pages_note_write(((hashed_file *)file)->pages, at / LL_PAGE_SIZE, page) != LL_OK)
            return SQLITE_IOERR_NOMEM;
    }
    return inner(file)->pMethods->xWrite(inner(file), bytes, size, offset);
}

static int control_file(sqlite3_file *file, int operation, void *argument)
{
    /* The commit is durable and its lock is still held, so no reader finds the file ahead of its hashes. */
    if (operation == SQLITE_FCNTL_COMMIT_PHASETWO)
        ll_pages_save(((hashed_file *)file)->pages);
    return inner(file)->pMethods->xFileControl(inner(file), operation, argument);
}

#define FORWARD(method, parameters, ...)                   \
    static int forward_##method parameters                 \
    {                                                      \
        return inner(file)->pMethods->method(__VA_ARGS__); \
    }

FORWARD(xClose, (sqlite3_file * file), inner(file))
FORWARD(xTruncate, (sqlite3_file * file, sqlite3_int64 size), inner(file), size)
FORWARD(xSync, (sqlite3_file * file, int flags), inner(file), flags)
FORWARD(xFileSize, (sqlite3_file * file, sqlite3_int64 *size), inner(file), size)
FORWARD(xLock, (sqlite3_file * file, int level), inner(file), level)
FORWARD(xUnlock, (sqlite3_file * file, int level), inner(file), level)
FORWARD(xCheckReservedLock, (sqlite3_file * file, int *held), inner(file), held)
FORWARD(xSectorSize, (sqlite3_file * file), inner(file))
FORWARD(xDeviceCharacteristics, (sqlite3_file * file), inner(file))

/* Version 1 has neither memory mapping nor a write-ahead log, by which pages would reach SQLite unhashed. */
static const sqlite3_io_methods hashing_methods = {
    .iVersion = 1,
    .xClose = forward_xClose,
    .xRead = read_file,
    .xWrite = write_file,
    .xTruncate = forward_xTruncate,
    .xSync = forward_xSync,
    .xFileSize = forward_xFileSize,
    .xLock = forward_xLock,
    .xUnlock = forward_xUnlock,
    .xCheckReservedLock = forward_xCheckReservedLock,
    .xFileControl = control_file,
    .xSectorSize = forward_xSectorSize,
    .xDeviceCharacteristics = forward_xDeviceCharacteristics,
};

/* sqlite3_open_v2 reads only the header, so `pages` is not needed until it has returned. */
static int open_file(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *granted)
{
    (void)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return system_vfs->xOpen(system_vfs, path, file, flags, granted);
    int result = system_vfs->xOpen(system_vfs, path, inner(file), flags, granted);
    file->pMethods = inner(file)->pMethods ? &hashing_methods : NULL;
    return result;
}

static void register_vfs(void)
{
    if (!(system_vfs = sqlite3_vfs_find(NULL)))
        return;
    hashing_vfs = *system_vfs;
    hashing_vfs.zName = "loadline";
    hashing_vfs.szOsFile += (int)sizeof(hashed_file);
    hashing_vfs.xOpen = open_file;
    sqlite3_vfs_register(&hashing_vfs, 0);
}

int ll_vfs_open(sqlite3 **out, const char *path, int flags, ll_pages *pages)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    hashed_file *file = NULL;
    pthread_once(&once, register_vfs);
    int result = sqlite3_open_v2(path, out, flags, "loadline");
    if (result == SQLITE_OK)
        result = sqlite3_file_control(*out, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (result == SQLITE_OK)
        file->pages = pages;
    return result;
}

bool ll_vfs_is_in_wal_mode(sqlite3 *database)
{
    sqlite3_file *file = NULL;
    unsigned char format = 0;
    return sqlite3_db_filename(database, "main") &&
           sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file) == SQLITE_OK &&
           file->pMethods && file->pMethods->xRead(file, &format, 1, JOURNAL_FORMAT_AT) == SQLITE_OK &&
           format == WAL_FORMAT;
}
