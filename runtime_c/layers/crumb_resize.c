#include "crumb_resize.h"
#include "crumb_arch.h"

CRUMB_INLINE int32_t blend(int32_t first, int32_t second, int32_t weight, unsigned shift)
{
    return (first * 4096 + (second - first) * weight + ((int32_t)1 << (shift - 1))) >> shift;
}

CRUMB_INLINE void resize(const CRUMB_ROM crumb_resize_layer *layer, uint8_t *arena, unsigned bits)
{
    uint32_t size = bits / 8, pixel = layer->channels * size, line = layer->in_w * pixel;
    uint8_t *out = arena + layer->out;

    for (uint32_t y = 0; y < layer->out_h; y++) {
        crumb_resize_tap row = layer->rows[y];
        uint32_t down = (uint32_t)(row.after - row.before) * line;

        for (uint32_t x = 0; x < layer->out_w; x++) {
            crumb_resize_tap column = layer->columns[x];
            const uint8_t *left = arena + layer->in + row.before * line + column.before * pixel;
            const uint8_t *right = left + (uint32_t)(column.after - column.before) * pixel;

            CRUMB_ROLLED
            for (const uint8_t *end = out + pixel; out != end; out += size, left += size, right += size) {
                int32_t top = blend(crumb_load(left, 0, bits), crumb_load(right, 0, bits), column.weight, 10);
                int32_t bottom = blend(crumb_load(left + down, 0, bits), crumb_load(right + down, 0, bits),
                                       column.weight, 10);
                crumb_store(out, 0, bits, blend(top, bottom, row.weight, 14));
            }
        }
    }
}

CRUMB_SHARED void crumb_resize_8(const CRUMB_ROM crumb_resize_layer *layer, uint8_t *arena)
{
    resize(layer, arena, 8);
}

CRUMB_SHARED void crumb_resize_16(const CRUMB_ROM crumb_resize_layer *layer, uint8_t *arena)
{
    resize(layer, arena, 16);
}
