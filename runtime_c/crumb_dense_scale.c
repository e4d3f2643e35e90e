#include "crumb_dense_scale.h"

CRUMB_SHARED crumb_word *crumb_dense_clear(const CRUMB_ROM crumb_dense_sums *dense, uint8_t *arena)
{
    crumb_word *sums = (crumb_word *)(arena + dense->sums);
    uint32_t zero = 0;

    CRUMB_ROLLED
    for (crumb_word *sum = sums, *end = sums + dense->sum_count; sum != end; sum += 4) {
        CRUMB_PIN(zero);
        sum[0] = sum[1] = sum[2] = sum[3] = zero;
    }
    return sums;
}

/* Replaces each sum by the value that is shifted. */
CRUMB_INLINE void apply_channels(const CRUMB_ROM crumb_dense_sums *dense, crumb_word *sum, uint32_t input_sum,
                                 uint8_t width)
{
    crumb_channels channels = {dense->channels.fields, width, dense->channels.bias_shift};
    uint32_t common = (uint32_t)dense->origin * input_sum;

    CRUMB_ROLLED
    for (const crumb_word *end = sum + dense->outputs; sum != end; sum++, channels.fields += width)
        *sum = crumb_channel_total(crumb_channel_at(&channels, 0), *sum + common, input_sum);
}

CRUMB_SHARED void crumb_dense_scale(const CRUMB_ROM crumb_dense_sums *dense, uint8_t *arena,
                                    uint32_t input_sum)
{
    crumb_word *sums = (crumb_word *)(arena + dense->sums);
    uint32_t count = dense->outputs, shift = dense->shift;
    uint8_t *out = arena + dense->out;

    if (dense->channels.width == 3)
        apply_channels(dense, sums, input_sum, 3);
    else
        apply_channels(dense, sums, input_sum, 4);
    if (dense->residual_bits) {
        CRUMB_ROLLED
        for (uint32_t c = 0; c < count; c++)
            sums[c] += (uint32_t)dense->residual_scale *
                       (uint32_t)crumb_load(arena + dense->residual, c, dense->residual_bits);
    }
    if (dense->out_bits == 8) {
        CRUMB_ROLLED
        for (const uint8_t *end = out + count; out != end; out++)
            *out = crumb_to_byte((int32_t)*sums++ >> shift);
    } else {
        CRUMB_ROLLED
        for (uint32_t c = 0; c < count; c++)
            crumb_store(out, c, 16, (int32_t)sums[c] >> shift);
    }
}
