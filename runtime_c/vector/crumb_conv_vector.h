/* Convolution for processors with SIMD and a cache, in plain loops that the C compiler vectorises.
 *
 * Channels run in blocks, whose weights are widened into scratch and then meet every window. Codes are
 * stored in runs of 256 as bit planes, low plane first: bit t of a plane's byte j belongs to code 32t + j.
 * Both kernels read, and ignore, up to 15 bytes past the input. */
#ifndef CRUMB_CONV_VECTOR_H
#define CRUMB_CONV_VECTOR_H

#include "crumb_base.h"

enum { CRUMB_VECTOR_LANES = 16, CRUMB_VECTOR_RUN = 256 /* codes that are decoded together */ };

typedef struct {
    crumb_geometry shape;
    const uint8_t *planes;   /* each block starts a run */
    const int16_t *codebook; /* null: code + lowest_level */
    const int16_t *scales, *offsets;
    const int32_t *biases;
    int32_t residual_scale; /* 0: no residual */
    uint32_t in, out, residual;
    uint32_t levels, patch, sums; /* scratch */
    uint32_t row;                 /* weights in a row of a block, a multiple of 16 */
    uint16_t block;               /* rows in a block */
    uint16_t groups;
    int16_t lowest_level;
    uint8_t in_zero, bits, shift, out_bits;
} crumb_conv_vector_layer;

/* A row is one channel's [ky][kx][in / groups]. Blocks have a multiple of 4 rows and stay in one group. */
void crumb_conv_vector(const crumb_conv_vector_layer *layer, uint8_t *arena);

/* There is one block, and a row is one tap of every channel. */
void crumb_depthwise_vector(const crumb_conv_vector_layer *layer, uint8_t *arena);

#endif
