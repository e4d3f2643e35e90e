#include "crumb_dense_narrow.h"

enum { MOST_FIELDS = 8 };

CRUMB_INLINE uint32_t add_group(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                                const crumb_word *end, uint32_t bits)
{
    int paired = bits < 8;
    uint32_t fields = paired ? 16 / bits : 4, mask = paired ? CRUMB_BOTH_LANES((1u << bits) - 1) : 0xff;
    uint32_t inputs[MOST_FIELDS], total = 0;

    CRUMB_UNROLLED
    for (uint32_t field = 0; field < fields; field++) {
        inputs[field] = paired ? in[2 * field] | (uint32_t)in[2 * field + 1] << 16 : in[field];
        total += inputs[field];
    }
    CRUMB_PIN(mask);
    do {
        uint32_t word = *weights++, products = 0;
        CRUMB_UNROLLED
        for (uint32_t field = 0; field < fields; field++) {
            products += (word >> bits * field & mask) * inputs[field];
            CRUMB_PIN(products);
        }
        *sum += paired ? products >> 16 : products;
    } while (++sum != end);
    return (total & 0xffff) + (total >> 16);
}

CRUMB_SHARED uint32_t crumb_narrow_add_2(const CRUMB_ROM uint32_t *weights, const uint8_t *in,
                                         crumb_word *sum, const crumb_word *end)
{
    return add_group(weights, in, sum, end, 2);
}

CRUMB_SHARED uint32_t crumb_narrow_add_3(const CRUMB_ROM uint32_t *weights, const uint8_t *in,
                                         crumb_word *sum, const crumb_word *end)
{
    return add_group(weights, in, sum, end, 3);
}

CRUMB_SHARED uint32_t crumb_narrow_add_4(const CRUMB_ROM uint32_t *weights, const uint8_t *in,
                                         crumb_word *sum, const crumb_word *end)
{
    return add_group(weights, in, sum, end, 4);
}

CRUMB_SHARED uint32_t crumb_narrow_add_8(const CRUMB_ROM uint32_t *weights, const uint8_t *in,
                                         crumb_word *sum, const crumb_word *end)
{
    return add_group(weights, in, sum, end, 8);
}

CRUMB_SHARED void crumb_dense_narrow(const CRUMB_ROM crumb_dense_narrow_layer *layer, uint8_t *arena)
{
    const CRUMB_ROM uint32_t *weights = layer->weights;
    const uint8_t *in = arena + layer->dense.in;
    uint32_t left = layer->dense.inputs, outputs = layer->dense.outputs, group = layer->group_inputs;
    crumb_word *sums = crumb_dense_clear(&layer->dense, arena);
    uint32_t input_sum = 0;

    for (; left >= group; left -= group, in += group, weights += outputs)
        input_sum += layer->add(weights, in, sums, sums + outputs);
    if (left) {
        uint8_t filled_up[2 * MOST_FIELDS];
        crumb_fill_up(filled_up, group, in, left);
        input_sum += layer->add(weights, filled_up, sums, sums + outputs);
    }
    layer->dense.scale(&layer->dense, arena, input_sum);
}
