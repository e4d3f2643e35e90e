#include "crumb_channel_map.h"
#include "crumb_arch.h"
#include "crumb_map.h"

/* Maps `count` values of one channel, which lie `step` elements apart. */
CRUMB_INLINE void map_channel(const CRUMB_ROM crumb_channel_map_layer *layer, uint32_t channel,
                              const uint8_t *in, uint8_t *out, uint32_t count, uint32_t step,
                              unsigned in_bits, unsigned out_bits)
{
    const crumb_map_channel lines = layer->channels[channel];
    const CRUMB_ROM int16_t *middle =
        layer->curves + lines.curve * CRUMB_CHANNEL_POINTS + CRUMB_CHANNEL_POINTS / 2;

    CRUMB_ROLLED
    for (uint32_t i = 0, end = count * step; i != end; i += step) {
        int32_t x = (crumb_load(in, i, in_bits) * lines.in_multiplier + lines.in_bias) >> lines.in_shift;
        int32_t y = crumb_interpolate(middle, CRUMB_CHANNEL_SEGMENT_BITS, crumb_saturate_16(x));
        crumb_store(out, i, out_bits, (y * lines.out_multiplier + lines.out_bias) >> lines.out_shift);
    }
}

static CRUMB_NOINLINE void map_bytes(const CRUMB_ROM crumb_channel_map_layer *layer, uint32_t channel,
                                     const uint8_t *in, uint8_t *out, uint32_t count, uint32_t step)
{
    map_channel(layer, channel, in, out, count, step, 8, 8);
}

CRUMB_SHARED void crumb_channel_map(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena)
{
    unsigned in_bits = layer->in_bits, out_bits = layer->out_bits;

    for (uint32_t c = 0; c < layer->channel_count; c++)
        map_channel(layer, c, arena + layer->in + c * (in_bits / 8), arena + layer->out + c * (out_bits / 8),
                    layer->pixels, layer->channel_count, in_bits, out_bits);
}

CRUMB_SHARED void crumb_channel_map_8(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena)
{
    for (uint32_t c = 0; c < layer->channel_count; c++)
        map_bytes(layer, c, arena + layer->in + c, arena + layer->out + c, layer->pixels,
                  layer->channel_count);
}

static CRUMB_NOINLINE void look_up(const uint8_t *table, const uint8_t *in, uint8_t *out, uint32_t count,
                                   uint32_t step)
{
    uint32_t i = 0;

    CRUMB_ROLLED
    for (uint32_t fours = count / 4; fours; fours--, i += 4 * step) {
        uint8_t a = in[i], b = in[i + step], c = in[i + 2 * step], d = in[i + 3 * step];
        a = table[a], b = table[b], c = table[c], d = table[d];
        out[i] = a, out[i + step] = b, out[i + 2 * step] = c, out[i + 3 * step] = d;
    }
    CRUMB_ROLLED
    for (; i != count * step; i += step)
        out[i] = table[in[i]];
}

CRUMB_SHARED void crumb_channel_map_tabulated(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena)
{
    uint8_t *table = arena + layer->table;

    for (uint32_t c = 0; c < layer->channel_count; c++) {
        CRUMB_ROLLED
        for (unsigned value = 0; value < 256; value++)
            table[value] = (uint8_t)value;
        map_bytes(layer, c, table, table, 256, 1);
        look_up(table, arena + layer->in + c, arena + layer->out + c, layer->pixels, layer->channel_count);
    }
}
