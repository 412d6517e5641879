/* nvidia-smi --query-gpu=... --format=csv, with or without its header and units, and as a spreadsheet saves it. */
#include "probes/smi/smi.h"

#include "base/text.h"
#include "receipts/capability.h"

#include <string.h>
#include <strings.h>

typedef enum {
    NAME,
    TOTAL,
    RESERVED,
    CAPABILITY,
    DRIVER,
    MIG,
    INDEX,
    COLUMNS
} column;

static const char *const column_names[COLUMNS] = {"name",          "memorytotal",    "memoryreserved", "computecap",
                                                  "driverversion", "migmodecurrent", "index"};

static ll_strings cells_of(ll_arena *arena, const char *line, char separator)
{
    ll_strings cells = {0};
    ll_buffer cell = {.arena = arena};
    for (bool quoted = false;; line++) {
        if (*line == '"') {
            quoted = !quoted;
        } else if (*line && (quoted || *line != separator)) {
            ll_buffer_add(&cell, line, 1);
        } else {
            LL_PUSH(arena, cells, cell.size ? ll_trim(arena, cell.data) : "");
            cell.size = 0;
            if (!*line)
                return cells;
        }
    }
}

static char separator_of(const char *line)
{
    const char *found = strpbrk(line, ",;\t|");
    return (char)(found ? *found : ',');
}

/* COLUMNS for any other. Case and punctuation mean nothing, and the unit in brackets is always MiB. */
static column column_of(const char *heading)
{
    char letters[32] = {0};
    for (size_t size = 0; *heading && !strchr("[(", *heading) && size + 1 < sizeof letters; heading++)
        if (!strchr(" ._-", *heading))
            letters[size++] = *heading;
    size_t which = 0;
    while (which < COLUMNS && strcasecmp(letters, column_names[which]) != 0)
        which++;
    return (column)which;
}

static ll_status read_memory(ll_interval *out, ll_arena *arena, const char *cell)
{
    uint64_t bare = 0;
    if (!cell)
        return LL_OK;
    if (!ll_smi__is_blank(cell) && strpbrk(cell, ".,"))
        return ll_fail(LL_EINVALID, "'%s' is not a whole number of MiB, as nvidia-smi prints it", cell);
    return ll_smi__read_cell(out, ll_parse_count(&bare, cell) == LL_OK ? ll_format(arena, "%s MiB", cell) : cell);
}

static ll_status add_gpu(ll_smi_report *out, ll_arena *arena, const char *const *row)
{
    ll_smi_gpu gpu = {.name = row[NAME] && *row[NAME] ? row[NAME] : "unnamed GPU",
                      .mig = row[MIG] && strcasecmp(row[MIG], "Enabled") == 0};
    LL_TRY_IN(read_memory(&gpu.total, arena, row[TOTAL]), "memory.total");
    LL_TRY_IN(read_memory(&gpu.reserved, arena, row[RESERVED]), "memory.reserved");
    if (row[CAPABILITY] && !ll_smi__is_blank(row[CAPABILITY])) {
        ll_strings parts = ll_split(arena, row[CAPABILITY], ".,"); /* a spreadsheet makes 9 or 8,6 of it */
        const char *text = ll_format(arena, "%s%s", ll_join(arena, &parts, "."), parts.count == 1 ? ".0" : "");
        LL_TRY_IN(ll_capability_parse(&gpu.chip.target.cuda, text), "compute_cap");
    }
    out->driver = row[DRIVER];
    LL_PUSH(arena, out->gpus, gpu);
    return ll_smi__check_counts(out, &(ll_strings){0});
}

static ll_status read_rows(ll_smi_report *out, ll_arena *arena, const ll_strings *lines, size_t header)
{
    char separator = separator_of(lines->items[header]);
    ll_strings headings = cells_of(arena, lines->items[header], separator), seen = {0};
    for (size_t i = header + 1; i < lines->count; i++) {
        ll_strings cells = cells_of(arena, lines->items[i], separator);
        const char *row[COLUMNS + 1] = {0};
        for (size_t at = 0; at < cells.count && at < headings.count; at++)
            row[column_of(headings.items[at])] = cells.items[at];
        bool prose = cells.count == 1 && headings.count > 1;
        if (prose || !*ll_join(arena, &cells, "") || (row[TOTAL] && column_of(row[TOTAL]) == TOTAL))
            continue;
        while (cells.count > headings.count && !*cells.items[cells.count - 1])
            cells.count--;
        if (cells.count != headings.count)
            return ll_fail(LL_EINVALID, "a line has %zu cells under %zu headings: %.60s", cells.count, headings.count,
                           lines->items[i]);
        if (row[INDEX] && ll_strings_have(&seen, row[INDEX]))
            continue; /* a later sample of the same GPU */
        if (row[INDEX])
            LL_PUSH(arena, seen, row[INDEX]);
        LL_TRY(add_gpu(out, arena, row));
    }
    return LL_OK;
}

static bool is_product(const char *cell)
{
    return ll_starts_with(cell, "NVIDIA ") || ll_starts_with(cell, "Tesla ") || ll_starts_with(cell, "Quadro ") ||
           ll_starts_with(cell, "GeForce ") || ll_starts_with(cell, "GRID ");
}

/* Without a header, cells are known by their shapes. A lone memory cell is taken as the total. */
static ll_status read_bare_row(ll_smi_report *out, ll_arena *arena, const char *line)
{
    ll_strings cells = cells_of(arena, line, separator_of(line));
    const char *row[COLUMNS] = {0}, *blank = NULL;
    size_t figures = 0;
    LL_EACH (cell, cells) {
        size_t digits = strspn(*cell, "0123456789");
        bool dotted = digits && (*cell)[digits] == '.' && !(*cell)[strspn(*cell, "0123456789.")];
        if (is_product(*cell))
            row[NAME] = *cell;
        else if (dotted && (digits == 3 || strlen(*cell) == digits + 2))
            row[digits == 3 ? DRIVER : CAPABILITY] = *cell;
        else if (ll_ends_with(*cell, "MiB") || (digits > 3 && !(*cell)[digits]))
            row[TOTAL] = (figures++, *cell);
        else if (ll_smi__is_blank(*cell))
            blank = *cell;
    }
    if (!row[NAME] || (!figures && !blank))
        return LL_OK;
    if (figures > 1)
        return ll_fail(LL_EINVALID, "without a header it is unclear which figure is the total; leave out noheader: %s",
                       line);
    return add_gpu(out, arena, row);
}

ll_status ll_smi__read_csv(ll_smi_report *out, ll_arena *arena, const ll_strings *lines)
{
    bool headed = false;
    for (size_t i = 0; i < lines->count; i++) {
        if (strstr(lines->items[i], "--query-gpu"))
            continue; /* the command, pasted with its output */
        ll_strings cells = cells_of(arena, lines->items[i], separator_of(lines->items[i]));
        LL_EACH (cell, cells) {
            if (column_of(*cell) == TOTAL)
                return read_rows(out, arena, lines, i);
            headed |= cells.count > 1 && column_of(*cell) == NAME;
        }
    }
    if (headed)
        return ll_fail(LL_EINVALID, "the CSV has no memory.total column; add it to --query-gpu");
    LL_EACH (line, *lines)
        LL_TRY(read_bare_row(out, arena, *line));
    return LL_OK;
}
