#include "crumb_strip_epilogue.h"

CRUMB_INLINE uint32_t row_size(uint32_t wide)
{
    return wide ? sizeof(crumb_wide_row) : sizeof(crumb_narrow_row);
}

CRUMB_INLINE uint32_t sum_at(const uint8_t *row, uint32_t pixel, uint32_t wide)
{
    const crumb_word *sums = (const crumb_word *)row + sizeof(crumb_factors) / 4;
    return wide ? sums[pixel] : ((const crumb_ushort *)sums)[pixel];
}

CRUMB_INLINE void write_strip(const crumb_strip_epilogue *job, uint8_t *out, uint32_t wide, uint32_t add,
                              unsigned bits)
{
    const uint8_t *end = job->rows_end, *residual = job->residual;
    uint32_t pitch = job->pitch, shift = job->shift, residual_scale = job->residual_scale;
    uint32_t input_sums[CRUMB_STRIP_PIXELS];

    CRUMB_UNROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++)
        input_sums[p] = job->input_sums[p];
    CRUMB_ROLLED
    for (const uint8_t *row = job->rows; row != end;
         row += row_size(wide), out += bits / 8, residual += add) {
        const crumb_factors *factors = (const crumb_factors *)row;
        uint32_t scale = factors->scale, offset = factors->offset, bias = factors->bias;
        uint8_t *to = out;
        CRUMB_UNROLLED
        for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++) {
            uint32_t total = sum_at(row, p, wide) * scale + input_sums[p] * offset + bias;
            if (p > 0)
                to += pitch * (bits / 8);
            CRUMB_PIN(to);
            if (add)
                total += residual[to - out] * residual_scale;
            if (bits == 8)
                *to = crumb_to_byte((int32_t)total >> shift);
            else
                crumb_store(to, 0, 16, (int32_t)total >> shift);
        }
    }
}

#if !defined(CRUMB_THUMB1) && !defined(CRUMB_THUMB2)
CRUMB_SHARED void crumb_strip_epilogue_narrow(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 0, 0, 8);
}

CRUMB_SHARED void crumb_strip_epilogue_narrow_add(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 0, 1, 8);
}

CRUMB_SHARED void crumb_strip_epilogue_wide(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 1, 0, 8);
}

CRUMB_SHARED void crumb_strip_epilogue_wide_add(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 1, 1, 8);
}
#endif

CRUMB_SHARED void crumb_strip_epilogue_narrow_16(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 0, 0, 16);
}

CRUMB_SHARED void crumb_strip_epilogue_wide_16(const crumb_strip_epilogue *job, uint8_t *out)
{
    write_strip(job, out, 1, 0, 16);
}

CRUMB_SHARED void crumb_strip_epilogue_any(const crumb_strip_epilogue *job, uint8_t *out, uint32_t pixels)
{
    const uint8_t *end = job->rows_end;
    uint32_t shift = job->shift, wide = job->wide;
    int plain = job->out_bits == 8 && !job->residual_bits;

    for (uint32_t p = 0; p < pixels; p++) {
        uint32_t index = p * job->pitch, inputs = job->input_sums[p];
        CRUMB_ROLLED
        for (const uint8_t *row = job->rows; row != end; row += row_size(wide), index++) {
            const crumb_factors *factors = (const crumb_factors *)row;
            uint32_t total = sum_at(row, p, wide) * factors->scale + inputs * factors->offset + factors->bias;
            if (plain) {
                out[index] = crumb_to_byte((int32_t)total >> shift);
                continue;
            }
            if (job->residual_bits)
                total += (uint32_t)crumb_load(job->residual, index, job->residual_bits) * job->residual_scale;
            crumb_store(out, index, job->out_bits, (int32_t)total >> shift);
        }
    }
}
