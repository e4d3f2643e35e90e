/* The greatest or the mean value of each window. Padding takes no part. A mean is
 *
 *     saturate(((sum(x - in_zero) >> drop) * multiplier + bias) >> shift) */
#ifndef CRUMB_POOL_H
#define CRUMB_POOL_H

#include "crumb_base.h"

/* How windows slide in one direction. Distances are in bytes. */
typedef struct {
    int32_t outputs, taps, size, stride, dilation, padding;
} crumb_sliding;

typedef struct {
    crumb_sliding down, across;
    const CRUMB_ROM int32_t *multipliers; /* by the number of taps in the padding, if `by_count` */
    int32_t bias;
    uint32_t in, out, channels;
    int16_t in_zero;
    uint8_t by_count, drop, shift, in_bits, out_bits;
} crumb_pool_layer;

void crumb_max_pool(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);
void crumb_average_pool(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);

/* Four 8-bit channels at a time. A mean's window has at most 256 taps. */
void crumb_max_pool_words(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);
void crumb_average_pool_words(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);

/* Likewise, for windows that are three taps across. */
void crumb_max_pool_threes(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);

/* For unpadded windows of two taps, or of two by two: four 8-bit channels at a time, or one. */
void crumb_max_pool_pairs(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);
void crumb_max_pool_squares(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);
void crumb_max_pool_pairs_bytes(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);
void crumb_max_pool_squares_bytes(const CRUMB_ROM crumb_pool_layer *layer, uint8_t *arena);

#endif
