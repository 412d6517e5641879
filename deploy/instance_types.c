#include "deploy/instance_types.h"

#include "base/text.h"

/* In each table the first match counts. The catalog lacks some of these cards. */
static const struct {
    const char *patterns, *models;
} cards[] = {
    {"g4dn g4dn.* standard_nc*_t4_v3", "t4"},
    {"g5g g5g.*", "t4g"},
    {"p3 p3.* standard_nc6s_v3 standard_nc12s_v3 standard_nc24s_v3 standard_nc24rs_v3", "v100-16gb"},
    {"p3dn p3dn.* standard_nd40rs_v2", "v100-32gb"},
    {"standard_n[cv]*_a10_v[45]", "a10"},
    {"g5 g5.*", "a10g"},
    {"g6 g6.* gr6 gr6.* g6f g6f.* gr6f gr6f.* g2 g2-standard-* g2-custom-*", "l4"},
    {"g6e g6e.*", "l40s"},
    {"g7 g7.*", "rtx-pro-4500"},
    {"g7e g7e.* g4-standard-* standard_nc*_rtxpro6000bse_v6", "rtx-pro-6000"},
    {"g4", "rtx-pro-6000 " LL_OR_A_PART},
    {"p4d p4d.* a2-highgpu-* a2-megagpu-* standard_nd*asr_v4 standard_nd*asr_a100_v4", "a100-40gb"},
    {"p4de p4de.* a2-ultragpu-* standard_nc*ads_a100_v4 standard_nd*ams*_v4", "a100-80gb"},
    {"a2", "a100-40gb a100-80gb"},
    {"p5 p5.* a3-highgpu-* a3-megagpu-* a3-edgegpu-* standard_nd96*_h100_v5", "h100-80gb"},
    {"standard_nc*_h100_v5", "h100-nvl"},
    {"p5e p5e.* p5en p5en.* a3-ultragpu-* standard_nd96*_h200_v5", "h200"},
    {"a3", "h100-80gb h200"},
    {"p6-b200 p6-b200.* a4 a4-highgpu-*", "b200"},
    {"p6-b300 p6-b300.*", "b300"},
    {"p6e-gb200 p6e-gb200.* a4x-highgpu-* standard_nd*_gb200_v6", "gb200"},
    {"a4x-maxgpu-* standard_nd*_gb300_v6", "gb300"},
    {"a4x", "gb200 gb300"},
    {"standard_nd96*_mi300x_v5", "mi300x"},
};

typedef struct {
    const char *patterns;
    uint64_t figure;
} sized;

/* Types with less than one GPU, and the GiB of it that they have at most. */
static const sized slices[] = {
    {"g6f.large g6f.xlarge", 3},
    {"standard_nv6ads_a10_v5", 4},
    {"g6f.2xlarge", 6},
    {"standard_nv12ads_a10_v5", 8},
    {"g6f g6f.* gr6f gr6f.* standard_nv18ads_a10_v5 standard_nc8ads_a10_v4 g4-standard-6", 12},
    {"g4-standard-12 standard_nc24*_rtxpro* standard_nc3[26][dl]*_rtxpro*", 24},
    {"g4-standard-24 standard_nc64*_rtxpro* standard_nc72*_rtxpro*", 48},
};

/* The GPUs of a type. One that is in no line has a count that is not known. */
static const sized counts[] = {
    {"a2-megagpu-16g", 16},
    {"g4dn.metal g[567].48xlarge g[67]e.48xlarge p3.16xlarge p3dn.24xlarge p4d*.24xlarge p[56]*.48xlarge", 8},
    {"a[234]-*gpu-8g* g2-standard-96 g4-standard-384 standard_nd96* standard_nd40rs_v2", 8},
    {"g4dn.12xlarge g[56].12xlarge g6e.12xlarge g[567].24xlarge g[67]e.24xlarge p3.8xlarge", 4},
    {"a[234]*gpu-4g* g2-standard-48 g4-standard-192 standard_nc64as_t4_v3 standard_nc96ads_* standard_nc24*s_v3", 4},
    {"g5g.16xlarge g5g.metal g7.12xlarge g7e.12xlarge a[23]-*gpu-2g g2-standard-24 g4-standard-96", 2},
    {"standard_nc48ads_* standard_nc80adis_* standard_nv72ads_* standard_nc32ads_* standard_nc12s_v3", 2},
    {"standard_nc288*_rtxpro*", 2},
    {"g*.xlarge g*.[248]xlarge g*.16xlarge p3.2xlarge p5.4xlarge a[23]-*gpu-1g g4-standard-48", 1},
    {"g2-standard-[48] g2-standard-1[26] g2-standard-32 standard_nc[48]as_t4_v3 standard_nc16a*s_* standard_nc6s_v3",
     1},
    {"standard_nc24ads_* standard_nc*40ads_h100_v5 standard_nv36ad*s_* standard_nc144*_rtxpro*", 1},
};

static ll_maybe look_up(ll_arena *arena, const sized *table, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (ll_matches_any(arena, name, table[i].patterns))
            return ll_some(table[i].figure);
    return (ll_maybe){0};
}

ll_allotment ll_instance_type(ll_arena *arena, const char *name)
{
    ll_allotment type = {0};
    name = ll_lower(arena, name);
    for (size_t i = 0; i < LL_COUNT(cards) && !type.models.count; i++)
        if (ll_matches_any(arena, name, cards[i].patterns))
            type.models = ll_split(arena, cards[i].models, " ");
    if (!type.models.count)
        return type;
    ll_maybe gibibytes = look_up(arena, slices, LL_COUNT(slices), name);
    if (gibibytes.known)
        return (ll_allotment){name, LL_GPU_SLICE, .models = type.models, .memory = {0, gibibytes.value * LL_GIB}};
    type.node_gpus = look_up(arena, counts, LL_COUNT(counts), name);
    return type;
}
