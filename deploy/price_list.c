#include "deploy/price_list.h"

#include "base/file.h"
#include "base/punctuation.h"
#include "base/text.h"
#include "deploy/csv.h"
#include "deploy/instance_types.h"
#include "deploy/yaml.h"
#include "rules/common/topology.h"
#include "rules/rulebook.h"

#include <string.h>

#define DIGITS "0123456789"
#define EXAMPLE "write a GPU or an instance type and its price per hour, as in h100,2.50"
#define HIGHEST_PRICE 1e12

enum {
    LARGEST_FILE = 4 << 20,
    GROUP_DIGITS = 3
};

typedef struct {
    ll_price_list *list;
    ll_arena *arena;
    char decimal_mark; /* that the file's unambiguous prices use; or 0 */
} reading;

static bool is_currency(ll_arena *arena, const char *text)
{
    return ll_matches_any(arena, text, "$ [A-Z]$ [A-Z][A-Z]$ € £ ¥ ￥ ₹ ₩ [A-Z][A-Z][A-Z]");
}

/* Parts "$2.50/hr" into its number and its currency, which may be empty. False if it is no price per hour. */
static bool split_price(const char **number, const char **currency, ll_arena *arena, const char *cell)
{
    const char *text = ll_text_as_typed(arena, cell), *slash = strchr(text, '/');
    if (slash && !ll_matches_any(arena, ll_lower(arena, ll_trim(arena, slash + 1)), "h hr hour"))
        return false;
    text = slash ? ll_copy(arena, text, (size_t)(slash - text)) : text;
    size_t start = strcspn(text, DIGITS "."), size = strspn(text + start, DIGITS ".,");
    *number = ll_copy(arena, text + start, size);
    *currency = ll_trim(arena, ll_format(arena, "%.*s%s", (int)start, text, text + start + size));
    return strpbrk(*number, DIGITS) && (!**currency || is_currency(arena, *currency));
}

/* The decimal mark that a number shows: 0 if it has none, and '?' if its one mark may group thousands, as in 1,234. */
static char mark_of(const char *number)
{
    const char *point = strrchr(number, '.'), *comma = strrchr(number, ',');
    if (point && comma)
        return point > comma ? '.' : ',';
    const char *mark = point ? point : comma;
    if (!mark)
        return 0;
    bool may_group =
        strlen(mark + 1) == GROUP_DIGITS && mark > number && mark - number <= GROUP_DIGITS && *number != '0';
    return (char)(may_group ? '?' : *mark);
}

static ll_status read_number(double *out, const reading *it, const char *number)
{
    char mark = mark_of(number);
    if (mark == '?' && !it->decimal_mark && strchr(number, ','))
        return ll_fail(LL_EINVALID, "the comma in %s may mark decimals or thousands; write %s, or leave it out", number,
                       ll_swap(it->arena, number, ',', '.'));
    if (mark == '?')
        mark = (char)(it->decimal_mark ? it->decimal_mark : '.');
    double digits = 0, scale = 1;
    bool fraction = false;
    for (const char *at = number; *at; at++) {
        if (*at >= '0' && *at <= '9') {
            digits = digits * 10 + (*at - '0');
            scale *= fraction ? 10 : 1;
        } else if (fraction || (*at != mark && strspn(at + 1, DIGITS) != GROUP_DIGITS)) {
            return ll_fail(LL_EINVALID, "'%s' is not a number", number);
        } else {
            fraction = *at == mark;
        }
    }
    *out = digits / scale;
    return LL_OK;
}

static ll_status read_price(double *out, reading *it, const char *cell)
{
    const char *number = NULL, *currency = NULL;
    if (!split_price(&number, &currency, it->arena, cell))
        return ll_fail(LL_EINVALID, "'%s' is not a price per hour, such as 2.50 or $2.50", cell);
    if (*currency && it->list->currency && !ll_equal(currency, it->list->currency))
        return ll_fail(LL_EINVALID, "the prices are in both %s and %s; use one currency", it->list->currency, currency);
    it->list->currency = *currency ? currency : it->list->currency;
    return read_number(out, it, number);
}

/* The device stays NULL for a name that is not known. */
static ll_status identify(ll_price *out, ll_arena *arena, const char *name)
{
    const ll_catalog *catalog = NULL;
    const char *text = NULL;
    ll_topology topology;
    *out = (ll_price){.name = name};
    LL_TRY(ll_rulebook_catalog(&catalog));
    LL_TRY(ll_instance_topology(&text, arena, name));
    if (ll_topology_parse(&topology, arena, text) != LL_OK || topology.hosts != 1 || !topology.per_host)
        return LL_OK;
    out->device = ll_catalog_find(catalog, topology.device);
    out->host_gpus = topology.counted ? ll_some(topology.per_host) : (ll_maybe){0};
    return LL_OK;
}

static ll_status add(reading *it, ll_price price)
{
    if (!(price.per_hour >= 0 && price.per_hour < HIGHEST_PRICE))
        return ll_fail(LL_EINVALID, "%g is not a price", price.per_hour);
    if (price.device)
        LL_PUSH(it->arena, it->list->known, price);
    else
        LL_PUSH(it->arena, it->list->unknown, price.name);
    return ll_arena_status(it->arena);
}

static ll_status require_some(const ll_price_list *list)
{
    if (list->known.count)
        return LL_OK;
    if (!list->unknown.count)
        return ll_fail(LL_EINVALID, "it has no prices; " EXAMPLE);
    return ll_fail(
        LL_EINVALID,
        "none of its names, such as '%s', is a known GPU or instance type; `loadline devices` lists the GPUs",
        list->unknown.items[0]);
}

ll_status ll_price_list_of(ll_price_list *out, ll_arena *arena, const json_t *prices)
{
    reading it = {out, arena, 0};
    const char *name = NULL;
    json_t *value = NULL;
    *out = (ll_price_list){0};
    if (!json_is_object(prices))
        return ll_fail(LL_EINVALID, "it must map GPUs or instance types to prices per hour, as in h100: 2.50");
    json_object_foreach ((json_t *)prices, name, value) {
        ll_price price;
        LL_TRY(identify(&price, arena, name));
        price.per_hour = json_number_value(value);
        if (json_is_string(value))
            LL_TRY_IN(read_price(&price.per_hour, &it, json_string_value(value)), "%s", name);
        else if (!json_is_number(value))
            return ll_fail(LL_EINVALID, "'%s' needs a price per hour, as in h100: 2.50", name);
        LL_TRY_IN(add(&it, price), "%s", name);
    }
    return require_some(out);
}

typedef enum {
    OTHER,
    INSTANCE,
    GPU,
    NAME,
    COUNT,
    PRICE,
    ROLES
} role;

typedef struct {
    ll_maybe at[ROLES];
    size_t width;
    bool per_gpu; /* the price's heading says so */
} columns;

/* In lower case, with "_" between its words. */
static const char *heading_of(ll_arena *arena, const char *cell)
{
    ll_strings words = ll_split(arena, ll_lower(arena, ll_text_as_typed(arena, cell)), " _-/()[]:.\r\n");
    return ll_join(arena, &words, "_");
}

static role role_of(ll_arena *arena, const char *cell)
{
    static const char *const patterns[ROLES] = {
        [INSTANCE] = "instance instance*type instance*name machine machine*type shape sku vm vm_size api_name",
        [GPU] = "gpu gpu*type gpu*model gpu*name device card accelerator accelerator*name accelerator*type",
        [NAME] = "name type model on gpu_or_instance*",
        [COUNT] = "gpus count quantity qty *gpu*count num*gpus accelerator*count",
        [PRICE] = "*price* *cost* rate *hourly* *per_hour* *_hour *_hr *_h usd eur on_demand"};
    role found = INSTANCE;
    while (found < ROLES && !ll_matches_any(arena, heading_of(arena, cell), patterns[found]))
        found++;
    return found == ROLES ? OTHER : found;
}

static const char *cell_of(const ll_csv_row *row, ll_maybe column)
{
    return column.known && column.value < row->cells.count ? row->cells.items[column.value] : "";
}

static bool is_header(ll_arena *arena, const ll_csv_row *row)
{
    bool named = false, priced = false;
    LL_EACH (cell, row->cells) {
        role found = role_of(arena, *cell);
        named |= found == INSTANCE || found == GPU || found == NAME;
        priced |= found == PRICE;
    }
    return named && priced;
}

/* Among several columns of prices, only one that is headed just "price" is taken without asking. */
static ll_status read_header(columns *out, ll_arena *arena, const ll_csv_row *row)
{
    ll_strings prices = {0};
    ll_maybe plain = {0};
    *out = (columns){.width = row->cells.count};
    for (size_t i = 0; i < row->cells.count; i++) {
        role found = role_of(arena, row->cells.items[i]);
        out->at[found] = out->at[found].known ? out->at[found] : ll_some(i);
        if (found == PRICE)
            LL_PUSH(arena, prices, row->cells.items[i]);
        if (ll_equal(heading_of(arena, row->cells.items[i]), "price"))
            plain = plain.known ? (ll_maybe){0} : ll_some(i);
    }
    if (prices.count > 1 && !plain.known)
        return ll_fail(LL_EINVALID, "several columns hold prices (%s); head the one to use just \"price\"",
                       ll_join(arena, &prices, ", "));
    out->at[PRICE] = plain.known ? plain : out->at[PRICE];
    const char *written = cell_of(row, out->at[PRICE]), *heading = heading_of(arena, written);
    out->per_gpu = ll_matches_any(arena, heading, "*per_gpu* *_gpu_h* *_gpu");
    if (ll_matches_any(arena, heading, "*month* *_mo *year* *annual* *week* *day* *daily* *_min* *_sec*"))
        return ll_fail(LL_EINVALID, "the column '%s' must hold prices per hour", written);
    return LL_OK;
}

static ll_status read_row(reading *it, const columns *layout, const ll_csv_row *row)
{
    ll_arena *arena = it->arena;
    const char *name = "", *written = cell_of(row, layout->at[PRICE]), *count = cell_of(row, layout->at[COUNT]);
    ll_price price;
    for (role column = INSTANCE; column <= NAME && !*name; column++)
        name = cell_of(row, layout->at[column]);
    for (size_t i = layout->width; i < row->cells.count; i++)
        if (*row->cells.items[i])
            return ll_fail(LL_EINVALID, "it has more than %zu cells; put quotes around a price that has a comma",
                           layout->width);
    if (ll_matches_any(arena, ll_lower(arena, *written ? written : "-"), "- n/a na unavailable"))
        return LL_OK;
    LL_TRY(identify(&price, arena, name));
    if (!price.device) { /* a note or a total, or a machine that is of no use here */
        if (*name && !is_header(arena, row))
            LL_PUSH(arena, it->list->unknown, name);
        return LL_OK;
    }
    LL_TRY(read_price(&price.per_hour, it, written));
    if (layout->per_gpu)
        price.per_hour *= (double)ll_or(price.host_gpus, 1);
    else if (!price.host_gpus.known && *count && !ll_matches_any(arena, count, "1 1[.,]0"))
        return ll_fail(
            LL_EINVALID,
            "%s may be the price of one %s or of %s; name the host as in 8xh100, or head the column \"price per GPU\"",
            written, name, count);
    return add(it, price);
}

/* The position of the header; or with none, of the first row that is a name and a price. `rows->count` if neither. */
static size_t find_start(bool *headed, ll_arena *arena, const ll_csv_rows *rows)
{
    const char *number = NULL, *currency = NULL;
    for (size_t i = 0; i < rows->count; i++)
        if ((*headed = is_header(arena, &rows->items[i])))
            return i;
    for (size_t i = 0; i < rows->count; i++)
        if (split_price(&number, &currency, arena, cell_of(&rows->items[i], ll_some(1))))
            return i;
    return rows->count;
}

static void find_decimal_mark(reading *it, const columns *layout, const ll_csv_rows *rows)
{
    LL_EACH (row, *rows) {
        const char *number = NULL, *currency = NULL;
        if (!it->decimal_mark && split_price(&number, &currency, it->arena, cell_of(row, layout->at[PRICE])) &&
            mark_of(number) != '?')
            it->decimal_mark = mark_of(number);
    }
}

/* The separator is the first under which the file has a header or a price. A comma may be a decimal mark, so it is
 * last. */
static ll_status read_csv(ll_price_list *out, ll_arena *arena, const char *text)
{
    reading it = {out, arena, 0};
    columns layout = {.at = {[NAME] = ll_some(0), [PRICE] = ll_some(1)}, .width = 2};
    ll_csv_rows rows = {0};
    size_t start = 0;
    bool headed = false;
    for (const char *separator = "\t;|,"; *separator && start == rows.count; separator++) {
        LL_TRY(ll_csv_parse(&rows, arena, text, *separator));
        start = find_start(&headed, arena, &rows);
    }
    if (headed)
        LL_TRY_IN(read_header(&layout, arena, &rows.items[start]), "line %zu", rows.items[start].line);
    find_decimal_mark(&it, &layout, &rows);
    for (size_t i = start + headed; i < rows.count; i++)
        if (rows.items[i].cells.items[0][0] != '#')
            LL_TRY_IN(read_row(&it, &layout, &rows.items[i]), "line %zu", rows.items[i].line);
    return require_some(out);
}

ll_status ll_price_list_read(ll_price_list *out, ll_arena *arena, const char *path)
{
    json_t *root = NULL;
    ll_span text;
    *out = (ll_price_list){0};
    if (ll_matches_any(arena, ll_lower(arena, path), "*.xlsx *.xls *.ods *.numbers"))
        return ll_fail(LL_EINVALID, "%s is a workbook; save its sheet as CSV", path);
    if (ll_matches_any(arena, ll_lower(arena, path), "*.yaml *.yml *.json")) {
        LL_TRY(ll_yaml_read(&root, NULL, arena, path));
        LL_TRY_IN(ll_price_list_of(out, arena, root), "%s", path);
        return LL_OK;
    }
    LL_TRY(ll_file_read_text(&text, arena, path, LARGEST_FILE));
    LL_TRY_IN(read_csv(out, arena, text.data), "%s", ll_path_shown(path));
    return LL_OK;
}
