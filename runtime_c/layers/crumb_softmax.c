#include "crumb_softmax.h"
#include "crumb_arch.h"

/* Has 15 fractional bits. The cubic is within 0.02% of 2^-fraction. */
CRUMB_NOINLINE static uint32_t power(const CRUMB_ROM crumb_softmax_layer *layer, int32_t below_top)
{
    uint32_t exponent, fraction, cubic;

    if ((uint32_t)below_top >= layer->horizon)
        return 0;
    exponent = (uint32_t)below_top * layer->rate;
    fraction = exponent >> 5 & 0x7FFF;
    cubic = 7569 - (1294 * fraction >> 15);
    cubic = 22661 - (cubic * fraction >> 15);
    return (32768u - (cubic * fraction >> 15)) >> (exponent >> 20);
}

CRUMB_SHARED void crumb_softmax(const CRUMB_ROM crumb_softmax_layer *layer, uint8_t *arena)
{
    const uint8_t *in = arena + layer->in;
    unsigned bits = layer->in_bits;

    for (uint32_t start = 0, end; start != layer->count; start = end) {
        int32_t top = INT16_MIN;
        uint32_t sum = 0, share;

        end = start + layer->length;
        CRUMB_ROLLED
        for (uint32_t i = start; i != end; i++)
            if (crumb_load(in, i, bits) > top)
                top = crumb_load(in, i, bits);
        CRUMB_ROLLED
        for (uint32_t i = start; i != end; i++)
            sum += power(layer, top - crumb_load(in, i, bits));
        share = layer->one / sum;
        CRUMB_ROLLED
        for (uint32_t i = start; i != end; i++) {
            uint32_t steps = (power(layer, top - crumb_load(in, i, bits)) * share + 32768u) >> 16;
            crumb_store(arena + layer->out, i, layer->out_bits, (int32_t)steps + layer->out_zero);
        }
    }
}
