#include "rules/common/unsupported.h"

#include "base/text.h"

/* In lower case, with dashes for blanks. */
static const struct {
    const char *what, *patterns;
} families[] = {
    {"Apple silicon",
     "apple* mac mac-* macbook* macmini* macstudio* metal mps mlx m[1-5] m[1-5]-* m[1-5]pro* m[1-5]max* m[1-5]ultra*"},
    {"Intel accelerators",
     "intel intel[-(]* *gaudi* habana* hpu xpu arc arc-* a7[57]0 b5[78]0 b60 max-1[15][05]0 dl1.*"},
    {"Google TPUs",
     "tpu* *-tpu *-tpu[-v]* v[2-7][ep] v[2-7][ep]-* v[2-7]-[0-9]* v5litepod* trillium ironwood ct[4-6]*-*"},
    {"AWS Trainium or Inferentia", "*trainium* *inferentia* neuron* aws-neuron* trn[1-3]* inf[12]*"},
    {"Huawei Ascend NPUs", "*ascend* huawei* atlas-[0-9]* 910[abc]* 310p*"},
    {"this maker's accelerators",
     "npu groq* cerebras* tenstorrent* sambanova* graphcore* qualcomm* cambricon* mlu[0-9]* hygon* "
     "moore-threads* mtt-* metax* kunlun* biren* *spyre*"},
};

static const char *plain_name(ll_arena *arena, const char *name)
{
    return ll_swap(arena, ll_swap(arena, ll_lower(arena, name), ' ', '-'), '_', '-');
}

bool ll_names_amd_gpu(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, plain_name(arena, name),
                          "amd amd-* *radeon* *instinct* rocm mi[0-9][0-9]* mi-[0-9][0-9]* *-mi[0-9][0-9]* gfx[0-9]* "
                          "rx[0-9]* rx-[0-9]* [679][0-9][0-9]0*xt [679][0-9][0-9]0*xtx w[67][89]00* strix* *ryzen*");
}

const char *ll_unsupported_hardware(ll_arena *arena, const char *name)
{
    const char *plain = plain_name(arena, name);
    for (size_t i = 0; i < LL_COUNT(families); i++)
        if (ll_matches_any(arena, plain, families[i].patterns))
            return ll_format(
                arena, "Loadline does not support %s, so it cannot check '%s'. It checks only NVIDIA and AMD GPUs.",
                families[i].what, name);
    return NULL;
}
