/* A libFuzzer target: any text as the output of nvidia-smi or docker inspect, or as a listing of installed files. */
#include "base/file.h"
#include "probes/runtime/image.h"
#include "probes/runtime/installed.h"
#include "probes/smi/smi.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>

static void read_smi(ll_arena *arena, const char *text)
{
    ll_smi_output output;
    ll_smi_report decoded;
    json_t *record = NULL;
    if (ll_smi_read(&output, arena, text) != LL_OK)
        return;
    if (ll_digest_of(&output.report.output, ll_span_of(text)) ||
        ll_json_keep(&record, arena, ll_smi_draft(arena, &output.report).fields) ||
        ll_smi_decode(&decoded, arena, record) || decoded.gpus.count != output.report.gpus.count)
        abort();
    LL_EACH (gpu, output.report.gpus) {
        ll_interval capacity;
        if (ll_smi_capacity(&capacity, gpu) && (capacity.low > capacity.high || capacity.high > gpu->total.high))
            abort();
    }
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_span text;
    ll_images images;
    ll_installation installation;
    if (ll_file_read_text(&text, arena, ll_fuzz_file(arena, input), LL_MIB) != LL_OK)
        return;
    read_smi(arena, text.data);
    if (ll_images_parse(&images, arena, text) == LL_OK)
        LL_EACH (image, images)
            if (!ll_digest_is_set(ll_runtime_primary(&image->fact.digests)))
                abort();
    if (ll_installation_parse(&installation, arena, text) == LL_OK)
        ll_installation_add_hooks(&installation, arena, "a.pth", text.data);
}
