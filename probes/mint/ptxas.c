/*
 * With -v it reports each kernel as below, then the functions that the kernel calls:
 *
 *   ptxas info    : Compiling entry function 'NAME' for 'sm_90'
 *   ptxas info    : Function properties for NAME
 *       632 bytes stack frame, 848 bytes spill stores, 872 bytes spill loads
 *   ptxas info    : Used 32 registers, used 0 barriers, 632 bytes cumulative stack size
 */
#include "probes/mint/ptxas.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    VERSION_LIMIT_MS = 30 * 1000,
    COMPILE_LIMIT_MS = 60 * 60 * 1000
};

static ll_status try_program(ll_ptxas *out, ll_arena *arena, const char *program)
{
    ll_process process = {.limit_ms = VERSION_LIMIT_MS};
    ll_process_result result;
    LL_PUSH(arena, process.command, program);
    LL_PUSH(arena, process.command, "--version");
    LL_TRY(ll_process_run(&result, arena, &process));
    const char *release = strstr(result.output.data, ", V");
    if (!ll_process_succeeded(&result) || !release)
        return ll_fail(LL_ERROR, "%s --version names no release of ptxas", program);
    *out = (ll_ptxas){program, ll_copy(arena, release + 3, strspn(release + 3, "0123456789."))};
    return LL_OK;
}

ll_status ll_ptxas_find(ll_ptxas *out, ll_arena *arena, const char *given)
{
    if (given)
        return try_program(out, arena, given) == LL_OK ? LL_OK : ll_wrap(LL_ERROR, "--ptxas");
    const char *home = ll_env("CUDA_HOME");
    ll_status status = try_program(out, arena, "ptxas");
    if (status == LL_ENOTFOUND)
        status = try_program(out, arena, ll_path_join(arena, home ? home : "/usr/local/cuda", "bin/ptxas"));
    return status;
}

/* The number that stands before some words in a line. A cubin's figures have 32 bits, and so do these. */
static ll_maybe figure_before(const char *line, const char *words)
{
    const char *end = strstr(line, words), *start = end;
    while (start && start > line && isdigit((unsigned char)start[-1]))
        start--;
    return start != end ? ll_some(ll_min(strtoull(start, NULL, 10), UINT32_MAX)) : (ll_maybe){0};
}

static ll_maybe *figures_named(ll_kernels *kernels, const char *quoted)
{
    size_t length = strcspn(quoted, "'");
    LL_EACH (kernel, *kernels)
        if (strncmp(kernel->symbol, quoted, length) == 0 && kernel->symbol[length] == '\0')
            return kernel->entry.figures;
    return NULL;
}

static void add_to(ll_maybe *sum, ll_maybe part)
{
    if (part.known)
        *sum = ll_some(ll_min(ll_or(*sum, 0) + part.value, UINT32_MAX));
}

/*
 * A kernel's spills include those of the functions that it calls. So does its stack, but for a recursive function,
 * whose frame ptxas leaves out of the cumulative size: that counts once. *own_frame is the kernel's, which comes first.
 */
static void read_line(ll_maybe *figures, ll_maybe *own_frame, const char *line)
{
    ll_maybe registers = figure_before(line, " registers"), stack = figure_before(line, " bytes stack frame");
    if (registers.known && strstr(line, ": Used "))
        figures[LL_REGISTERS] = registers;
    if (!stack.known)
        stack = figure_before(line, " bytes cumulative stack");
    else if (own_frame->known)
        add_to(&stack, *own_frame);
    else
        *own_frame = stack;
    if (stack.known)
        figures[LL_STACK_BYTES] = ll_some(ll_max(stack.value, ll_or(figures[LL_STACK_BYTES], 0)));
    add_to(&figures[LL_SPILL_STORE_BYTES], figure_before(line, " bytes spill stores"));
    add_to(&figures[LL_SPILL_LOAD_BYTES], figure_before(line, " bytes spill loads"));
}

ll_status ll_ptxas_read_report(ll_kernels *kernels, ll_arena *arena, const char *report)
{
    static const char opening[] = "Compiling entry function '";
    ll_strings lines = ll_split(arena, report, "\n");
    ll_maybe *figures = NULL, own_frame = {0};
    LL_EACH (line, lines) {
        const char *name = strstr(*line, opening);
        if (name) {
            figures = figures_named(kernels, name + strlen(opening));
            own_frame = (ll_maybe){0};
        } else if (figures && !ll_starts_with(*line, "ptxas warning")) {
            read_line(figures, &own_frame, *line);
        }
    }
    LL_EACH (kernel, *kernels)
        if (!kernel->entry.figures[LL_REGISTERS].known || !kernel->entry.figures[LL_SPILL_STORE_BYTES].known)
            return ll_fail(LL_ERROR, "ptxas reported no figures for %.200s", kernel->symbol);
    return LL_OK;
}

static const char *first_complaint(ll_arena *arena, const char *report)
{
    ll_strings lines = ll_split(arena, report, "\n");
    LL_EACH (line, lines)
        if (!ll_starts_with(*line, "ptxas info") && (strstr(*line, "error") || strstr(*line, "fatal")))
            return *line;
    return "it gave no reason";
}

/* The cubin is not wanted, but it goes to a file of our own: a compiler that fails may remove its output's path. */
static ll_status compile(ll_process_result *out, ll_arena *arena, const ll_ptxas *ptxas, ll_span text,
                         const char *machine)
{
    const char *folder = ll_env("TMPDIR");
    char *output = (char *)ll_path_join(arena, folder ? folder : P_tmpdir, "loadline-XXXXXX");
    const char *words[] = {ptxas->program, "--verbose", "--gpu-name", machine, "--output-file", output, "-"};
    ll_process process = {.input = text, .limit_ms = COMPILE_LIMIT_MS};
    for (size_t i = 0; i < LL_COUNT(words); i++)
        LL_PUSH(arena, process.command, words[i]);
    LL_TRY(ll_arena_status(arena));
    int descriptor = mkostemp(output, O_CLOEXEC);
    if (descriptor < 0)
        return ll_file_error("create", output);
    close(descriptor);
    ll_status status = ll_process_run(out, arena, &process);
    unlink(output);
    return status;
}

ll_status ll_ptxas_measure(ll_kernels *kernels, ll_arena *arena, const ll_ptxas *ptxas, ll_span text, ll_target target,
                           unsigned capability)
{
    const char *machine = ll_target_text(arena, (ll_target){LL_CODE_CUBIN, capability, target.reach});
    ll_process_result result;
    LL_TRY(compile(&result, arena, ptxas, text, machine));
    const char *report = ll_format(arena, "%s\n%s", result.errors.data, result.output.data);
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, "ptxas %s for %s %s: %.300s", ptxas->release, machine,
                       ll_process_ending_text(arena, &result), first_complaint(arena, report));
    return result.cut ? ll_fail(LL_ERROR, "ptxas wrote too long a report")
                      : ll_ptxas_read_report(kernels, arena, report);
}
