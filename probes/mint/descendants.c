#include "probes/mint/descendants.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The columns of /proc/net/tcp. */
enum {
    LOCAL_ADDRESS = 1,
    STATE = 3,
    INODE = 9
};

typedef struct {
    pid_t id, parent;
    bool ended, taken;
} process;

/* "ID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool read_process(process *out, ll_arena *arena, const char *name)
{
    uint64_t id = 0;
    ll_span text;
    if (name[strspn(name, "0123456789")] || ll_parse_count(&id, name) != LL_OK ||
        ll_file_read(&text, arena, ll_format(arena, "/proc/%s/stat", name), 4096) != LL_OK)
        return false;
    const char *rest = strrchr(text.data, ')');
    if (!rest || strlen(rest) < sizeof ") S 1")
        return false;
    *out = (process){.id = (pid_t)id, .parent = (pid_t)strtol(rest + 4, NULL, 10), .ended = rest[2] == 'Z'};
    return true;
}

ll_pids ll_descendants_list(ll_arena *arena)
{
    LL_LIST(process) all = {0};
    ll_pids parents = {0}, living = {0};
    ll_strings names = {0};
    process one;
    if (ll_list_folder(&names, arena, "/proc") != LL_OK)
        return living;
    LL_EACH (name, names)
        if (read_process(&one, arena, *name))
            LL_PUSH(arena, all, one);
    LL_PUSH(arena, parents, getpid());
    for (size_t i = 0; i < parents.count; i++) {
        LL_EACH (each, all) {
            if (each->taken || each->parent != parents.items[i])
                continue;
            each->taken = true;
            LL_PUSH(arena, parents, each->id);
            if (!each->ended)
                LL_PUSH(arena, living, each->id);
        }
    }
    return living;
}

uint64_t ll_descendants_resident_bytes(void)
{
    ll_arena *scratch = NULL;
    uint64_t pages = 0;
    if (ll_arena_new(&scratch) != LL_OK)
        return 0;
    ll_pids family = ll_descendants_list(scratch);
    LL_EACH (id, family) {
        ll_span text; /* "SIZE RESIDENT ..." */
        if (ll_file_read(&text, scratch, ll_format(scratch, "/proc/%d/statm", *id), 4096) == LL_OK)
            pages += strtoull(text.data + strcspn(text.data, " "), NULL, 10);
    }
    ll_arena_free(scratch);
    return pages * (uint64_t)sysconf(_SC_PAGESIZE);
}

static bool family_holds(ll_arena *arena, const char *inode)
{
    const char *wanted = ll_format(arena, "socket:[%s]", inode);
    ll_pids family = ll_descendants_list(arena);
    LL_EACH (id, family) {
        ll_strings descriptors = {0};
        const char *folder = ll_format(arena, "/proc/%d/fd", *id);
        if (ll_list_folder(&descriptors, arena, folder) != LL_OK)
            continue;
        LL_EACH (name, descriptors) {
            char target[64] = {0};
            if (readlink(ll_path_join(arena, folder, *name), target, sizeof target - 1) > 0 && ll_equal(target, wanted))
                return true;
        }
    }
    return false;
}

/* The kernel prints an address as words in its own byte order. One that means "any" is reached on loopback. */
static ll_address address_of(ll_arena *arena, const char *hex, uint16_t port)
{
    uint32_t words[4] = {0};
    size_t count = ll_min(strcspn(hex, ":") / 8, LL_COUNT(words));
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)strtoul(ll_copy(arena, hex + 8 * i, 8), NULL, 16);
    if (count == 1)
        return (ll_address){.size = sizeof(struct sockaddr_in),
                            .v4 = {.sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr.s_addr = words[0] ? words[0] : htonl(INADDR_LOOPBACK)}};
    ll_address address = {.size = sizeof(struct sockaddr_in6),
                          .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback}};
    if (words[0] | words[1] | words[2] | words[3])
        memcpy(&address.v6.sin6_addr, words, sizeof words);
    return address;
}

ll_status ll_descendants_port(ll_port_state *out, ll_address *address, ll_arena *arena, uint16_t port)
{
    ll_span v4, v6 = ll_span_of("");
    const char *ending = ll_format(arena, ":%04X", port);
    LL_TRY(ll_file_read(&v4, arena, "/proc/net/tcp", 64 * LL_MIB));
    if (ll_exists("/proc/net/tcp6"))
        LL_TRY(ll_file_read(&v6, arena, "/proc/net/tcp6", 64 * LL_MIB));
    ll_strings lines = ll_split(arena, ll_format(arena, "%s\n%s", v6.data, v4.data), "\n");
    *out = LL_PORT_SILENT;
    LL_EACH (line, lines) {
        ll_strings columns = strstr(*line, ending) ? ll_split(arena, *line, " ") : (ll_strings){0};
        if (columns.count <= INODE || !ll_equal(columns.items[STATE], "0A") ||
            !ll_ends_with(columns.items[LOCAL_ADDRESS], ending))
            continue;
        *out = family_holds(arena, columns.items[INODE]) ? LL_PORT_OURS : LL_PORT_FOREIGN;
        if (*out == LL_PORT_FOREIGN)
            break;
        *address = address_of(arena, columns.items[LOCAL_ADDRESS], port);
    }
    return ll_arena_status(arena);
}
