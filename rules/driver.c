#include "rules/driver.h"

#include "base/text.h"
#include "rules/engine/law_table.h"
#include "rules/engine/version.h"
#include "rules/verdict.h"

#include <string.h>

/* CUDA releases as 10 x major + minor, and the driver branch that each came with, from NVIDIA's release notes. */
static const struct {
    unsigned cuda, branch;
} releases[] = {{110, 450}, {114, 470}, {116, 510}, {117, 515}, {118, 520}, {120, 525},
                {121, 530}, {122, 535}, {123, 545}, {124, 550}, {125, 555}, {126, 560},
                {128, 570}, {129, 575}, {130, 580}, {131, 590}, {132, 595}};

static unsigned number_at(const char *text)
{
    unsigned number = 0;
    for (size_t i = 0; text && i < 4 && text[i] >= '0' && text[i] <= '9'; i++)
        number = number * 10 + (unsigned)(text[i] - '0');
    return number;
}

/* 0 for NULL. */
static unsigned cuda_named(const char *text)
{
    return text ? number_at(text) * 10 + (strchr(text, '.') ? number_at(strchr(text, '.') + 1) % 10 : 0) : 0;
}

/* The branch of the newest release that is not after `cuda`. */
static unsigned branch_for(unsigned cuda)
{
    unsigned branch = 0;
    for (size_t i = 0; i < LL_COUNT(releases); i++)
        branch = releases[i].cuda <= cuda ? releases[i].branch : branch;
    return branch;
}

ll_status ll_driver_version_check(const char *text)
{
    if (strspn(text, "0123456789") == 3 && !text[strspn(text, "0123456789.")])
        return LL_OK;
    return ll_fail(LL_EUSAGE, "--driver takes the driver's version as nvidia-smi shows it, such as 570.86.15, not '%s'",
                   text);
}

const char *ll_row_driver(const ll_row *row)
{
    return row->candidate->driver ? row->candidate->driver : row->device ? row->device->driver : NULL;
}

/* 0 where it is not known. */
static unsigned host_branch(const ll_row *row)
{
    const char *version = ll_row_driver(row);
    return version || !row->device ? number_at(version) : branch_for(cuda_named(row->device->driver_cuda));
}

static const char *host_name(const ll_row *row)
{
    return row->device && row->device->host ? row->device->host : "the host";
}

static const char *host_driver(ll_arena *arena, const ll_row *row)
{
    return ll_row_driver(row) ? ll_row_driver(row) : ll_format(arena, "for CUDA %s", row->device->driver_cuda);
}

void ll_compare_drivers(ll_comparison *work)
{
    const ll_launch *launch = work->match.launch;
    unsigned host = host_branch(work->row), ran = number_at(launch->driver);
    unsigned built_for = branch_for(cuda_named(launch->runtime_cuda));
    if (host && host < ran && (!built_for || host < built_for))
        ll_comparison_differs(work, LL_OTHER_DEVICES, "driver %s, and %s has the older driver %s", launch->driver,
                              host_name(work->row), host_driver(work->arena, work->row));
}

typedef struct {
    const char *title;
    unsigned cuda;         /* 0 where nothing tells */
    bool official_image;   /* which has NVIDIA's forward-compatibility libraries, and its check of the driver */
    bool compatibility_on; /* it loads those libraries unasked */
} build;

/* Of "0.20.0+cu129" or "vllm/vllm-openai:v0.20.0-cu129"; else 0. */
static unsigned cuda_in_name(const char *name, const char *sign)
{
    const char *found = name ? strstr(name, sign) : NULL;
    return found ? number_at(found + strlen(sign)) : 0;
}

/* By a launch or a rehearsal of this runtime, else by its name, else by its release. A build from source may be for any
 * CUDA. */
static build build_of(ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    const ll_runtime *runtime = &row->runtime;
    const char *image = runtime->tagged ? runtime->given : row->candidate->trusted_image;
    const char *typed = runtime->tagged ? runtime->tagged : runtime->version;
    /* Whoever gives a driver and no runtime asks about the release that the check assumes. */
    if (runtime->kind == LL_RUNTIME_NOT_GIVEN && row->candidate->driver)
        typed = row->laws.release;
    const ll_profiles *laws = row->rulebook->laws[runtime->server];
    ll_engine_version version = ll_engine_version_read(arena, typed);
    build found = {image ? "The image" : "The runtime", .official_image = image != NULL};
    if (laws && version.exact) {
        ll_law law = ll_profile_law(ll_profiles_nearest(laws, version.release), LL_LAW_DEVICE_CUDA);
        found.cuda = cuda_named(ll_law_get(law, image && ll_law_has(law, "image") ? "image" : "wheel"));
        found.compatibility_on = image && ll_law_has(law, "compatibility-on");
    }
    unsigned named = image ? cuda_in_name(image, "-cu") : cuda_in_name(typed, "+cu");
    if (named)
        found.cuda = named;
    else if (found.cuda && !image)
        found.title =
            ll_format(arena, "The default wheel of %s %s", ll_engines[runtime->server]->title, version.release);
    LL_EACH (ran, evidence->rehearsals)
        if (ran->runtime_cuda && ll_runtime_binds(&ran->runtime.digests, &runtime->digests)) {
            found.title = "The runtime";
            found.cuda = cuda_named(ran->runtime_cuda);
        }
    LL_EACH (match, row->launches)
        if (match->launch->runtime_cuda && !(match->differs & LL_OTHER_RUNTIME)) {
            found.title = "The runtime";
            found.cuda = cuda_named(match->launch->runtime_cuda);
        }
    return found;
}

/* An official image's name says which vendor it is built for, and so may a version. */
void ll_warn_of_other_vendor(ll_row *row, ll_arena *arena)
{
    const ll_runtime *runtime = &row->runtime;
    const char *image = runtime->tagged ? runtime->given : row->candidate->trusted_image;
    const char *typed = runtime->tagged ? runtime->tagged : runtime->version;
    const char *name = image && strchr(image, '/') ? strrchr(image, '/') : image;
    bool rocm = (name && strstr(name, "rocm")) || (typed && ll_matches_any(arena, typed, "*+rocm* *+amd"));
    bool cuda = !rocm && (image || cuda_in_name(typed, "+cu"));
    if (ll_device_is_amd(row->device) ? cuda : rocm && row->device && row->device->chip.vendor == LL_CHIP_NVIDIA)
        ll_warn_against(&row->warnings, arena, LL_WARN_DEVICE_KERNELS_ABSENT,
                        "%s is built for %s GPUs, so it cannot use the %s. Use the engine's %s build.",
                        image ? image : typed, rocm ? "AMD" : "NVIDIA", row->device->name, rocm ? "CUDA" : "ROCm");
    /* SGLang's images for AMD have kernels for one target each. */
    unsigned target = !name ? 0 : strstr(name, "-mi30x") ? LL_GFX_MI300 : strstr(name, "-mi35x") ? LL_GFX_MI350 : 0;
    if (target && row->device && ll_device_is_amd(row->device) && ll_chip_gfx(row->device->chip).code != target)
        ll_warn_against(&row->warnings, arena, LL_WARN_DEVICE_KERNELS_ABSENT,
                        "%s is built for gfx%x, and the %s is %s. Use an image for that GPU.", image, target,
                        row->device->name, ll_chip_text(arena, row->device->chip));
}

static bool served_on(const ll_row *row, unsigned branch)
{
    LL_EACH (match, row->launches)
        if (match->launch->form == LL_LAUNCH_SERVED && !(match->differs & LL_OTHER_RUNTIME) && match->launch->driver &&
            number_at(match->launch->driver) <= branch)
            return true;
    return false;
}

static bool is_on(ll_arena *arena, const ll_row *row, const char *variable)
{
    const char *value = ll_settings_get(&row->candidate->options.env, variable);
    return value && ll_matches_any(arena, value, "1 [Tt]rue");
}

/* NVIDIA's forward compatibility leaves these out. */
static bool is_geforce(const ll_device *device)
{
    return device && (device->model ? strstr(device->model, "GeForce") != NULL
                                    : device->class == LL_DEVICE_DESKTOP && !device->unified_memory);
}

/* The newest that `add smi` has recorded for this card, or NULL. */
static const char *reported_driver(const ll_row *row, const ll_evidence *evidence)
{
    const char *newest = NULL;
    LL_EACH (report, evidence->drivers)
        if (row->device && ll_device_names_agree(report->device, row->device->name) &&
            (!newest || strverscmp(report->driver, newest) > 0))
            newest = report->driver;
    return newest;
}

/* Within one major release of CUDA an older driver mostly works, unless an image's own check turns it down. */
void ll_warn_of_old_driver(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    if (ll_device_is_amd(row->device)) {
        if (row->candidate->driver)
            LL_PUSH(arena, row->assumptions, "--driver is NVIDIA's driver, so it is ignored for an AMD GPU.");
        return;
    }
    const char *reported = host_branch(row) ? NULL : reported_driver(row, evidence);
    unsigned host = reported ? number_at(reported) : host_branch(row);
    if (!host || served_on(row, host))
        return;
    build built = build_of(arena, row, evidence);
    bool geforce = is_geforce(row->device);
    bool checked = built.official_image && geforce && !is_on(arena, row, "NVIDIA_DISABLE_REQUIRE");
    bool forward = !geforce && (built.compatibility_on || is_on(arena, row, "VLLM_ENABLE_CUDA_COMPATIBILITY"));
    unsigned own = branch_for(built.cuda), least = checked ? own : branch_for(built.cuda / 10 * 10);
    if (!built.cuda && row->candidate->driver)
        LL_PUSH(arena, row->assumptions,
                "The runtime's CUDA release is not known, so --driver is taken to be new enough.");
    if (host >= own)
        return;
    const char *opening = ll_format(arena, "%s is built for CUDA %u.%u", built.title, built.cuda / 10, built.cuda % 10);
    const char *driver = reported ? reported : host_driver(arena, row);
    if (host >= least || forward) {
        LL_PUSH(arena, row->assumptions,
                ll_format(arena,
                          "%s, which came with driver %u. NVIDIA's %s compatibility is taken to cover driver %s.",
                          opening, own, host < least ? "forward" : "minor version", driver));
        return;
    }
    const char *text =
        ll_format(arena, "%s, which needs driver %u or newer%s, and %s has driver %s.%s", opening, least,
                  checked ? " on a GeForce card" : "",
                  reported ? "the recorded nvidia-smi output for this GPU" : host_name(row), driver,
                  built.official_image && !geforce ? " Upgrade it, or set VLLM_ENABLE_CUDA_COMPATIBILITY=1."
                                                   : " Upgrade the driver, or use a build for an older CUDA.");
    /* A record of the same card may be of another host than the one that is meant. */
    LL_PUSH(arena, row->warnings, (ll_warning){LL_WARN_DRIVER_TOO_OLD, text, .would_refuse = !reported});
}
