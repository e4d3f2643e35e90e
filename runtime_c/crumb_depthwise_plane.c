#include "crumb_depthwise_plane.h"
#include "crumb_pairs.h"

enum { BLOCK = 4 }; /* outputs that are summed together */

typedef struct {
    crumb_word weight, place;
} tap;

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

static CRUMB_NOINLINE void sum_block(const tap *next, const tap *end, const uint8_t *corner, uint32_t *sums)
{
    uint32_t sum[BLOCK] = {0, 0, 0, 0};

    do {
        const uint8_t *inputs = corner + next->place;
        uint32_t weight = next->weight;
        CRUMB_UNROLLED
        for (uint32_t i = 0; i < BLOCK; i++) {
            sum[i] += inputs[i] * weight;
            CRUMB_PIN(sum[i]);
        }
    } while (++next != end);
    CRUMB_UNROLLED
    for (uint32_t i = 0; i < BLOCK; i++)
        sums[i] = sum[i];
}

/* Filters the plane into output channel `c`. */
static CRUMB_NOINLINE void filter(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint8_t *arena,
                                  uint32_t c, uint32_t bias)
{
    const tap *taps = (const tap *)(arena + layer->taps), *taps_end = taps + layer->tap_count;
    uint32_t along = layer->out_lines.along, length = layer->out_lines.length, shift = layer->shift;
    int plain = layer->out_bits == 8 && !layer->residual_bits;
    uint8_t *out = arena + layer->out;

    for (uint32_t line = 0; line < layer->out_lines.count; line++) {
        const uint8_t *corner = arena + layer->plane + line * layer->window_pitch;
        uint32_t index = line * layer->out_lines.across + c, sums[BLOCK];
        for (uint32_t x = 0; x < length; x += BLOCK) {
            uint32_t count = length - x < BLOCK ? length - x : BLOCK;
            sum_block(taps, taps_end, corner + x, sums);
            if (plain && count == BLOCK) {
                CRUMB_UNROLLED
                for (uint32_t i = 0; i < BLOCK; i++, index += along)
                    out[index] = crumb_to_byte((int32_t)(sums[i] + bias) >> shift);
                continue;
            }
            CRUMB_ROLLED
            for (uint32_t i = 0; i < count; i++, index += along) {
                uint32_t total = sums[i] + bias;
                if (layer->residual_bits)
                    total += (uint32_t)layer->residual_scale *
                             (uint32_t)crumb_load(arena + layer->residual, index, layer->residual_bits);
                crumb_store(out, index, layer->out_bits, (int32_t)total >> shift);
            }
        }
    }
}

CRUMB_SHARED void crumb_depthwise_plane(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint8_t *arena)
{
    tap *taps = (tap *)(arena + layer->taps);
    crumb_short *levels = (crumb_short *)(arena + layer->levels);
    uint32_t count = layer->tap_count;

    crumb_fill_words((crumb_word *)(arena + layer->plane), layer->plane_size / 4, layer->in_zero);
    CRUMB_ROLLED
    for (uint32_t i = 0; i < count; i++)
        taps[i].place = layer->places[i];

    for (uint32_t source = 0, c = 0; source < layer->in_channels; source++) {
        copy_channel(layer, arena + layer->in + source, arena + layer->plane);
        for (uint32_t end = c + layer->multiplier; c < end; c++) {
            crumb_channel channel = crumb_channel_at(&layer->channels, c);
            crumb_widen_codes(&layer->codes, c * count, count, levels);
            CRUMB_ROLLED
            for (uint32_t i = 0; i < count; i++)
                taps[i].weight = (uint32_t)((int32_t)levels[i] * channel.scale + channel.offset);
            filter(layer, arena, c, (uint32_t)channel.bias);
        }
    }
}
