#include "crumb_copy.h"
#include "crumb_arch.h"
#include "crumb_move.h"

CRUMB_INLINE uint32_t get(const uint8_t *at, unsigned size)
{
    return size == 1 ? *at : size == 2 ? (uint16_t) * (const crumb_short *)at : *(const crumb_word *)at;
}

CRUMB_INLINE void put(uint8_t *at, unsigned size, uint32_t value)
{
    if (size == 1)
        *at = (uint8_t)value;
    else if (size == 2)
        *(crumb_short *)at = (int16_t)value;
    else
        *(crumb_word *)at = value;
}

CRUMB_INLINE void copy(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena, uint8_t size)
{
    crumb_walk walk;

    for (crumb_walk_start(&walk, layer->blocks); crumb_walk_next(&walk);) {
        const uint8_t *in = arena + layer->in + walk.a * size;
        uint8_t *out = arena + layer->out + walk.out * size;
        int32_t in_step = walk.row->a * size, out_step = walk.row->out * size, count = walk.row->count;

        put(out, size, get(in, size));
        if (count % 2 == 0) {
            in += in_step, out += out_step;
            put(out, size, get(in, size));
        }
        CRUMB_ROLLED
        for (int32_t pairs = (count - 1) >> 1; pairs; pairs--) {
            uint32_t first = get(in += in_step, size), second = get(in += in_step, size);
            put(out += out_step, size, first);
            put(out += out_step, size, second);
        }
    }
}

CRUMB_SHARED void crumb_copy_bytes(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena)
{
    copy(layer, arena, 1);
}

CRUMB_SHARED void crumb_copy_shorts(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena)
{
    copy(layer, arena, 2);
}

CRUMB_SHARED void crumb_copy_words(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena)
{
    copy(layer, arena, 4);
}

CRUMB_SHARED void crumb_copy_runs(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena)
{
    crumb_walk walk;

    for (crumb_walk_start(&walk, layer->blocks); crumb_walk_next(&walk);)
        crumb_move_bytes(arena + layer->out + walk.out, arena + layer->in + walk.a,
                         (uint32_t)walk.row->count);
}

CRUMB_INLINE void fill_row(uint8_t *tensor, const crumb_walk *walk, uint8_t size, uint32_t value)
{
    uint8_t *out = tensor + walk->out * size;
    int32_t step = walk->row->out * size, count = walk->row->count;

    put(out, size, value);
    if (count % 2 == 0)
        put(out += step, size, value);
    CRUMB_ROLLED
    for (int32_t pairs = (count - 1) >> 1; pairs; pairs--) {
        put(out += step, size, value);
        put(out += step, size, value);
    }
}

CRUMB_SHARED void crumb_fill(const CRUMB_ROM crumb_fill_layer *layer, uint8_t *arena)
{
    crumb_walk walk;

    for (crumb_walk_start(&walk, layer->blocks); crumb_walk_next(&walk);) {
        if (layer->bits == 8)
            fill_row(arena + layer->out, &walk, 1, layer->value);
        else if (layer->bits == 16)
            fill_row(arena + layer->out, &walk, 2, layer->value);
        else
            fill_row(arena + layer->out, &walk, 4, layer->value);
    }
}

CRUMB_SHARED void crumb_constants(const CRUMB_ROM crumb_constants_layer *layer, uint8_t *arena)
{
    crumb_walk walk;

    for (crumb_walk_start(&walk, layer->blocks); crumb_walk_next(&walk);) {
        crumb_axis row = *walk.row;
        CRUMB_ROLLED
        for (int32_t i = 0; i < row.count; i++)
            crumb_store(arena + layer->out, (uint32_t)(walk.out + i * row.out), layer->bits,
                        layer->values[walk.a + i * row.a]);
    }
}

CRUMB_SHARED void crumb_copy_listed(const CRUMB_ROM crumb_copy_listed_layer *layer, uint8_t *arena)
{
    const crumb_copy_listed_layer self = *layer;

    CRUMB_ROLLED
    for (uint32_t i = 0; i < self.count; i++) {
        if (self.index[i] != CRUMB_SKIP) {
            int32_t value = crumb_load(arena + self.in, self.index[i], self.in_bits);
            crumb_store(arena + self.out, i, self.out_bits, crumb_rescale(self.scaling, value));
        }
    }
}
