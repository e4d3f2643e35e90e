/* A dense layer with too few channels to fill the words of crumb_dense_sparse.h, such as a classifier's last.
 *
 * A word of weights belongs to one channel. Below 8 bits, field j of its high half is the weight of input 2j
 * of a group, and that of its low half the weight of input 2j + 1. Multiplying both by the two inputs, in the
 * opposite halves, leaves the sum of the two products in the high half. At 8 bits a word is four bytes. */
#ifndef CRUMB_DENSE_NARROW_H
#define CRUMB_DENSE_NARROW_H

#include "crumb_dense_scale.h"

typedef struct {
    crumb_dense_sums dense;
    const CRUMB_ROM uint32_t *weights; /* [group][channel] */
    /* Adds a group's products to the sums. Returns the sum of its inputs. */
    uint32_t (*add)(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                    const crumb_word *end);
    uint8_t group_inputs;
} crumb_dense_narrow_layer;

void crumb_dense_narrow(const CRUMB_ROM crumb_dense_narrow_layer *layer, uint8_t *arena);

/* For each width. A group is 16, 10, 8 and 4 inputs. */
uint32_t crumb_narrow_add_2(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                            const crumb_word *end);
uint32_t crumb_narrow_add_3(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                            const crumb_word *end);
uint32_t crumb_narrow_add_4(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                            const crumb_word *end);
uint32_t crumb_narrow_add_8(const CRUMB_ROM uint32_t *weights, const uint8_t *in, crumb_word *sum,
                            const crumb_word *end);

#endif
