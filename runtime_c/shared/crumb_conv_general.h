/* Any convolution: every codebook, grouping and tensor width. It is plain and slow, and defines the result
 * that the fast kernels reproduce. With `a` a window's inputs and `r` the residual, an output is
 *
 *     saturate((scale * sum(codebook[code] * a) + offset * sum(a) + bias + residual_scale * r) >> shift) */
#ifndef CRUMB_CONV_GENERAL_H
#define CRUMB_CONV_GENERAL_H

#include "crumb_base.h"

typedef struct {
    crumb_geometry shape;
    const CRUMB_ROM uint8_t
        *codes; /* [out][ky][kx][in / groups], `bits` each, low bits first; then a spare byte */
    const CRUMB_ROM int16_t *codebook, *scales, *offsets;
    const CRUMB_ROM int64_t *biases;
    int32_t residual_scale; /* 0: no residual */
    uint32_t in, out, residual;
    uint16_t groups;
    int16_t in_zero; /* what the padding holds */
    uint8_t bits, shift, in_bits, out_bits, residual_bits;
} crumb_conv_general_layer;

void crumb_conv_general(const CRUMB_ROM crumb_conv_general_layer *layer, uint8_t *arena);

#endif
