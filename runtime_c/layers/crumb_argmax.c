#include "crumb_argmax.h"

CRUMB_INLINE int32_t position_of_top(const uint8_t *row, uint32_t length, unsigned bits)
{
    int32_t top = crumb_load(row, 0, bits);
    uint32_t position = 0;

    for (uint32_t i = 1; i < length; i++)
        if (CRUMB_RARELY(crumb_load(row, i, bits) > top))
            top = crumb_load(row, position = i, bits);
    return (int32_t)position;
}

CRUMB_SHARED void crumb_argmax(const CRUMB_ROM crumb_argmax_layer *layer, uint8_t *arena)
{
    const uint8_t *in = arena + layer->in;
    uint32_t length = layer->length;

    for (uint32_t row = 0; row < layer->rows; row++, in += length * (layer->in_bits / 8u)) {
        int32_t position =
            layer->in_bits == 8 ? position_of_top(in, length, 8) : position_of_top(in, length, 16);
        crumb_store(arena + layer->out, row, layer->out_bits, position);
    }
}
