#include "crumb_normalize.h"
#include "crumb_arch.h"

CRUMB_INLINE int32_t magnified(const uint8_t *in, uint32_t index, unsigned bits)
{
    return bits == 8 ? crumb_load(in, index, 8) * 256 : crumb_load(in, index, 16) + 32768;
}

/* Rounds down. */
static uint32_t square_root(uint64_t value)
{
    uint32_t root = 0;

    CRUMB_ROLLED
    for (uint32_t bit = (uint32_t)1 << 31; bit; bit >>= 1)
        if ((uint64_t)(root | bit) * (root | bit) <= value)
            root |= bit;
    return root;
}

CRUMB_SHARED void crumb_normalize(const CRUMB_ROM crumb_normalize_layer *layer, uint8_t *arena)
{
    const uint8_t *in = arena + layer->in;
    uint8_t *out = arena + layer->out;
    unsigned in_bits = layer->in_bits, out_bits = layer->out_bits;
    int32_t out_zero = layer->out_zero;

    for (uint32_t start = 0, end; start != layer->count; start = end) {
        int32_t mean = layer->in_zero, whole, fraction;
        uint64_t squares = layer->epsilon, factor;

        end = start + layer->length;
        if (layer->centred) {
            uint32_t sum = layer->length / 2u;
            CRUMB_ROLLED
            for (uint32_t i = start; i != end; i++)
                sum += (uint32_t)magnified(in, i, in_bits);
            mean = (int32_t)(sum / layer->length);
        }
        CRUMB_ROLLED
        for (uint32_t i = start; i != end; i++) {
            uint32_t deviation = (uint32_t)(magnified(in, i, in_bits) - mean);
            squares += deviation * deviation;
        }
        factor = layer->gain / square_root(squares << 14);

        /* In two halves, so that the products stay within 32 bits. */
        factor = factor < ((uint32_t)1 << 30) ? factor : (uint32_t)1 << 30;
        whole = (int32_t)((factor + 32768u) >> 16);
        fraction = (int32_t)factor - whole * 65536;
        CRUMB_ROLLED
        for (uint32_t i = start; i != end; i++) {
            int32_t deviation = magnified(in, i, in_bits) - mean;
            int32_t rounded = ((deviation * fraction >> 15) + 1) >> 1;
            crumb_store(out, i, out_bits, deviation * whole + rounded + out_zero);
        }
    }
}
