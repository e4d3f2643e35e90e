#include "crumb_depthwise_plane.h"
#include "crumb_pairs.h"

typedef crumb_plane_tap tap;

/* Copies one channel over the inside of the plane. */
static CRUMB_NOINLINE void copy_channel(const CRUMB_ROM crumb_depthwise_plane_layer *layer, const uint8_t *in,
                                        uint8_t *plane)
{
    uint32_t stride = layer->stride, length = layer->in_lines.length, step = stride * layer->in_lines.along;
    uint32_t phase = layer->padding, column = 0;

    for (uint32_t first = 0; first < stride && first < length; first++, phase++) {
        uint32_t end = length * layer->in_lines.along;
        for (; phase >= stride; phase -= stride)
            column++;
        uint32_t place = layer->first_line + phase * layer->phase_length + column;
        for (uint32_t line = 0; line < layer->in_lines.count; line++, place += layer->plane_pitch) {
            const uint8_t *from = in + line * layer->in_lines.across;
            uint8_t *to = plane + place;
            CRUMB_ROLLED
            for (uint32_t at = first * layer->in_lines.along; at < end; at += step)
                *to++ = from[at];
        }
    }
}

CRUMB_INLINE void widen(const CRUMB_ROM crumb_codes *codes, const CRUMB_ROM int16_t *codebook, uint32_t first,
                        crumb_channel channel, tap *next, const tap *end)
{
    uint32_t bits = codes->bits, mask = (1u << bits) - 1;

    for (uint32_t bit = first * bits; next < end; bit += 4 * bits, next += 4) {
        uint32_t four = crumb_code_bits(codes->words, bit);
        CRUMB_UNROLLED
        for (uint32_t i = 0; i < 4; i++, four >>= bits) {
            int32_t level = codebook ? codebook[four & mask] : (int32_t)(four & mask);
            next[i].weight = (uint32_t)(level * channel.scale + channel.offset);
        }
    }
}

/* Gives the taps the weights of output channel `c`, and returns its bias. */
static CRUMB_NOINLINE uint32_t widen_channel(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint32_t c,
                                             tap *taps)
{
    crumb_channel channel = crumb_channel_at(&layer->channels, c);
    uint32_t count = layer->tap_count;

    if (layer->codes.codebook)
        widen(&layer->codes, layer->codes.codebook, c * count, channel, taps, taps + count);
    else
        widen(&layer->codes, 0, c * count, channel, taps, taps + count);
    return (uint32_t)channel.bias;
}

#ifndef CRUMB_THUMB1
CRUMB_SHARED void crumb_plane_sum_line(const crumb_plane_job *job, const uint8_t *corner)
{
    const tap *first = job->taps, *last = job->taps_end;
    uint32_t bias = job->bias;

    for (crumb_word *sums = job->sums, *end = job->sums_end; sums < end;
         sums += CRUMB_PLANE_BLOCK, corner += CRUMB_PLANE_BLOCK) {
        uint32_t sum[CRUMB_PLANE_BLOCK] = {bias, bias, bias, bias};
        const tap *next = first;
        do {
            const uint8_t *at = corner + next->place;
            uint32_t weight = next->weight, inputs[CRUMB_PLANE_BLOCK] = {at[0], at[1], at[2], at[3]};
            CRUMB_LOADED(inputs[1], inputs[2], inputs[3]);
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < CRUMB_PLANE_BLOCK; i++)
                sum[i] += inputs[i] * weight;
        } while (++next != last);
        CRUMB_UNROLLED
        for (uint32_t i = 0; i < CRUMB_PLANE_BLOCK; i++)
            sums[i] = sum[i];
    }
}
#endif

/* Turns a line's sums into the outputs from number `index` on. */
static CRUMB_NOINLINE void write_line(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint8_t *arena,
                                      uint32_t index)
{
    const crumb_word *sum = (const crumb_word *)(arena + layer->sums), *end = sum + layer->out_lines.length;
    uint32_t along = layer->out_lines.along, shift = layer->shift;
    uint8_t *out = arena + layer->out;

    if (layer->out_bits == 8 && !layer->residual_bits) {
        CRUMB_ROLLED
        for (; sum != end; index += along)
            out[index] = crumb_to_byte((int32_t)*sum++ >> shift);
    }
    CRUMB_ROLLED
    for (; sum != end; index += along) {
        uint32_t total = *sum++;
        if (layer->residual_bits)
            total += (uint32_t)layer->residual_scale *
                     (uint32_t)crumb_load(arena + layer->residual, index, layer->residual_bits);
        crumb_store(out, index, layer->out_bits, (int32_t)total >> shift);
    }
}

CRUMB_SHARED void crumb_depthwise_plane(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint8_t *arena)
{
    tap *taps = (tap *)(arena + layer->taps);
    crumb_word *sums = (crumb_word *)(arena + layer->sums);
    uint8_t *plane = arena + layer->plane;
    crumb_plane_job job = {taps, taps + layer->tap_count, sums, sums + layer->out_lines.length, 0};

    crumb_fill_words((crumb_word *)plane, layer->plane_size / 4, layer->in_zero);
    CRUMB_ROLLED
    for (uint32_t i = 0; i < layer->tap_count; i++)
        taps[i].place = layer->places[i];

    for (uint32_t source = 0, c = 0; source < layer->in_channels; source++) {
        copy_channel(layer, arena + layer->in + source, plane);
        for (uint32_t end = c + layer->multiplier; c < end; c++) {
            job.bias = widen_channel(layer, c, taps);
            for (uint32_t line = 0; line < layer->out_lines.count; line++) {
                crumb_plane_sum_line(&job, plane + line * layer->window_pitch);
                write_line(layer, arena, line * layer->out_lines.across + c);
            }
        }
    }
}
