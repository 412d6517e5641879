#include "cli/mint/stored_matrix.h"

#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

enum {
    LONGEST_SIDE = 1 << 20,
    WORD = 8
};

bool ll_part_of_suffix(ll_part *out, bool *idle, const char *suffix)
{
    static const char *const suffixes[LL_PARTS][6] = {
        [LL_PART_CODES] = {"", "weight", "weight_packed", "qweight", "blocks"},
        [LL_PART_SCALES] = {"weight_scale", "weight_scale_inv", "scale", "scales", "scale_inv"},
        [LL_PART_ZEROS] = {"qzeros", "weight_zero_point"},
        [LL_PART_GROUPS] = {"g_idx", "weight_g_idx"},
        [LL_PART_GLOBAL] = {"weight_scale_2", "weight_global_scale"},
        [LL_PART_BIAS] = {"bias"},
    };
    *idle =
        ll_starts_with(suffix, "input_") || ll_equal(suffix, "activation_scale") || ll_equal(suffix, "weight_shape");
    for (*out = LL_PART_CODES; *out <= LL_PART_BIAS; ++*out)
        for (const char *const *known = suffixes[*out]; *known; known++)
            if (ll_equal(*known, suffix))
                return true;
    return false;
}

bool ll_float_number(ll_number *out, ll_dtype dtype)
{
    *out = dtype == LL_BF16 ? LL_NUMBER_BF16 : dtype == LL_F16 ? LL_NUMBER_F16 : LL_NUMBER_F32;
    return dtype == LL_BF16 || dtype == LL_F16 || dtype == LL_F32;
}

uint64_t ll_element_count(const ll_dimensions *shape)
{
    uint64_t count = 1;
    for (size_t i = 0; i < shape->rank; i++)
        count *= shape->sizes[i];
    return count;
}

static ll_status misfit(const ll_stored_part *part)
{
    return ll_fail(LL_EINVALID, "the shape of %s does not fit its weight", part->set->name);
}

static ll_status unsupported(const ll_stored_part *part, const char *why)
{
    return ll_fail(LL_ERROR, "Loadline's kernels do not run %s, which is %s%s", part->set->name,
                   ll_dtype_name(part->set->dtype), why);
}

static bool has_shape(const ll_stored_part *part, uint64_t rows, uint64_t columns)
{
    return part->shape.rank == 2 && part->shape.sizes[0] == rows && part->shape.sizes[1] == columns;
}

static uint64_t blocks_of(uint64_t side, uint64_t block)
{
    return block ? (side + block - 1) / block : 0;
}

/* The last block may be partial, and then only the config can tell the size. 0 where nothing fits. */
static uint32_t block_size(uint64_t side, uint64_t blocks, uint64_t configured)
{
    if (configured && configured <= LONGEST_SIDE && blocks_of(side, configured) == blocks)
        return (uint32_t)configured;
    return blocks && side % blocks == 0 ? (uint32_t)(side / blocks) : 0;
}

static ll_status set_sides(ll_matrix_form *form, const ll_stored_part *codes, uint64_t outputs, uint64_t inputs)
{
    if (!outputs || !inputs || outputs > LONGEST_SIDE || inputs > LONGEST_SIDE)
        return ll_fail(LL_EINVALID, "%s has a side of 0, or of more than %d", codes->set->name, LONGEST_SIDE);
    form->outputs = form->scale_rows = (uint32_t)outputs;
    form->inputs = form->scale_columns = (uint32_t)inputs;
    return LL_OK;
}

/* The blocks that share a scale, from the number of scales each way. */
static ll_status read_scales(ll_matrix_form *form, const ll_stored_matrix *stored)
{
    const ll_stored_part *scales = &stored->parts[LL_PART_SCALES];
    const ll_dtype dtype = scales->set->dtype;
    const bool by_rows = form->order == LL_ORDER_ROWS;
    uint64_t count = ll_element_count(&scales->shape);
    uint64_t rows = scales->shape.rank == 2 ? scales->shape.sizes[by_rows ? 0 : 1] : count;
    if (!ll_float_number(&form->scales, dtype)) {
        if (form->codes == LL_NUMBER_U4 || (dtype != LL_F8_E4M3 && dtype != LL_F8_E8M0 && dtype != LL_U8))
            return unsupported(scales, "");
        form->scales = dtype == LL_F8_E4M3 ? LL_NUMBER_E4M3 : LL_NUMBER_E8M0;
    }
    if (!count || scales->shape.rank > 2)
        return misfit(scales);
    form->scale_rows = block_size(form->outputs, rows, stored->scheme->scale_rows);
    form->scale_columns = block_size(form->inputs, count / rows, stored->scheme->scale_columns);
    form->groups = (uint32_t)(count / rows);
    return form->scale_rows && form->scale_columns && (by_rows || form->scale_rows == 1) ? LL_OK : misfit(scales);
}

static bool config_allows(const ll_stored_matrix *stored, const char *key, const char *usual)
{
    const char *text = json_string_value(json_object_get(stored->config->quantization, key));
    return !text || strcasecmp(text, usual) == 0;
}

static ll_status read_int4_codes(ll_matrix_form *form, const char **name, const ll_stored_matrix *stored)
{
    const ll_stored_part *codes = &stored->parts[LL_PART_CODES];
    const uint64_t rows = codes->shape.sizes[0], columns = codes->shape.sizes[1];
    const bool zeros = stored->parts[LL_PART_ZEROS].set != NULL,
               v1 = config_allows(stored, "checkpoint_format", "gptq");
    form->codes = LL_NUMBER_U4;
    form->zero_offset = zeros ? 0 : 8;
    if (stored->scheme->format != LL_FORMAT_INT || stored->scheme->bits != 4)
        return unsupported(codes, ", and by the config not 4-bit integers");
    if (stored->method == LL_METHOD_COMPRESSED_TENSORS) {
        *name = "int4 (compressed-tensors)";
        return set_sides(form, codes, rows, columns * WORD);
    }
    if (stored->method == LL_METHOD_AWQ && config_allows(stored, "version", "gemm")) {
        *name = "int4 (AWQ)";
        form->order = LL_ORDER_AWQ;
        return set_sides(form, codes, columns * WORD, rows);
    }
    if (stored->method != LL_METHOD_GPTQ || !(v1 || config_allows(stored, "checkpoint_format", "gptq_v2")))
        return unsupported(codes, " in a packing other than GPTQ's own or AWQ's GEMM");
    *name = "int4 (GPTQ)";
    form->order = LL_ORDER_GPTQ;
    form->zero_offset += zeros && v1; /* its first version stores each zero one too small */
    return set_sides(form, codes, columns, rows * WORD);
}

static ll_status read_codes(ll_matrix_form *form, const char **name, const ll_stored_matrix *stored)
{
    const ll_stored_part *codes = &stored->parts[LL_PART_CODES], *scales = &stored->parts[LL_PART_SCALES];
    const ll_dtype dtype = codes->set->dtype;
    const bool blocks = ll_equal(codes->suffix, "blocks");
    if (codes->shape.rank != (blocks ? 3 : 2) || !ll_element_count(&codes->shape))
        return ll_fail(LL_EINVALID, "%s is not a matrix", codes->set->name);
    const uint64_t rows = codes->shape.sizes[0], columns = ll_element_count(&codes->shape) / rows;
    if (ll_float_number(&form->codes, dtype)) {
        *name = dtype == LL_BF16 ? "bf16" : dtype == LL_F16 ? "fp16" : "fp32";
        form->order = stored->transposed ? LL_ORDER_COLUMNS : LL_ORDER_ROWS;
        if (scales->set)
            return unsupported(codes, " with scales");
        return stored->transposed ? set_sides(form, codes, columns, rows) : set_sides(form, codes, rows, columns);
    }
    if (!scales->set)
        return unsupported(codes, " with no scales");
    if (dtype == LL_I32)
        return read_int4_codes(form, name, stored);
    if ((dtype == LL_U8 || dtype == LL_I8) && ll_dtype_bits(scales->set->dtype) == 8) {
        form->codes = LL_NUMBER_E2M1;
        return set_sides(form, codes, rows, columns * 2);
    }
    form->codes = dtype == LL_I8 ? LL_NUMBER_I8 : LL_NUMBER_E4M3;
    return dtype == LL_I8 || dtype == LL_F8_E4M3 ? set_sides(form, codes, rows, columns) : unsupported(codes, "");
}

static ll_status check_integer_parts(const ll_matrix_form *form, const ll_stored_matrix *stored)
{
    const ll_stored_part *zeros = &stored->parts[LL_PART_ZEROS], *groups = &stored->parts[LL_PART_GROUPS];
    const ll_stored_part *both[] = {zeros, groups};
    const uint64_t words = blocks_of(form->outputs, WORD);
    for (size_t i = 0; i < LL_COUNT(both); i++)
        if (both[i]->set && (form->codes != LL_NUMBER_U4 || both[i]->set->dtype != LL_I32))
            return unsupported(both[i], ", unless as I32 beside 4-bit integers");
    if (form->codes == LL_NUMBER_U4 && form->inputs % WORD)
        return unsupported(&stored->parts[LL_PART_CODES], " with inputs that are no multiple of 8");
    if (zeros->set &&
        !(form->order == LL_ORDER_ROWS ? has_shape(zeros, words, form->groups)
                                       : form->outputs % WORD == 0 && has_shape(zeros, form->groups, words)))
        return misfit(zeros);
    return !groups->set || ll_element_count(&groups->shape) == form->inputs ? LL_OK : misfit(groups);
}

static ll_status read_global_and_bias(ll_matrix_form *form, const ll_stored_matrix *stored)
{
    const ll_stored_part *global = &stored->parts[LL_PART_GLOBAL], *bias = &stored->parts[LL_PART_BIAS];
    const bool nvfp4 = form->codes == LL_NUMBER_E2M1 && form->scales == LL_NUMBER_E4M3;
    if (nvfp4 && !global->set)
        return unsupported(&stored->parts[LL_PART_CODES], " with no global scale");
    if (global->set && (!nvfp4 || global->set->dtype != LL_F32 || ll_element_count(&global->shape) != 1))
        return unsupported(global, ", unless as one F32 beside NVFP4");
    form->global_divides = ll_equal(global->suffix, "weight_global_scale");
    if (bias->set && !ll_float_number(&form->bias, bias->set->dtype))
        return unsupported(bias, "");
    return !bias->set || ll_element_count(&bias->shape) == form->outputs ? LL_OK : misfit(bias);
}

static const char *scaled_name(const ll_matrix_form *form)
{
    if (form->codes == LL_NUMBER_I8)
        return "int8";
    if (form->codes == LL_NUMBER_E2M1)
        return form->scales == LL_NUMBER_E8M0 ? "mxfp4"
               : form->global_divides         ? "nvfp4 (compressed-tensors)"
                                              : "nvfp4 (ModelOpt)";
    if (form->groups == 1)
        return form->scale_rows == 1 ? "fp8-channel" : form->scale_rows == form->outputs ? "fp8-tensor" : "fp8-block";
    return form->scale_rows == 1 && form->scales == LL_NUMBER_E8M0 ? "mxfp8" : "fp8-block";
}

ll_status ll_stored_matrix_read(ll_matrix_form *out, const char **name, const ll_stored_matrix *stored)
{
    *out = (ll_matrix_form){.groups = 1, .row_step = 1};
    *name = NULL;
    LL_TRY(read_codes(out, name, stored));
    if (stored->parts[LL_PART_SCALES].set)
        LL_TRY(read_scales(out, stored));
    LL_TRY(check_integer_parts(out, stored));
    LL_TRY(read_global_and_bias(out, stored));
    *name = *name ? *name : scaled_name(out);
    return LL_OK;
}
