/* Any convolution of bytes, for the smallest parts: little code, no tables, and no multiplications where the
 * core has none. It is right with a 16-bit int, and with records in program memory.
 *
 * Each window is copied into a patch, unless it is one run of the input already. The compiler has worked out
 * every distance, so that visiting the windows takes only additions. */
#ifndef CRUMB_CONV_SMALL_H
#define CRUMB_CONV_SMALL_H

#include "crumb_channel.h"

typedef struct crumb_conv_small_layer crumb_conv_small_layer;

/* Down or across the image. Places are in bytes of the input, and negative in the padding before it. */
typedef struct {
    int32_t first, end;        /* of the windows */
    int32_t stride, tap, span; /* to the next window, to the next tap, and over all taps */
    int32_t size;              /* of the image */
} crumb_small_axis;

struct crumb_conv_small_layer {
    crumb_small_axis down, across;
    const CRUMB_ROM uint8_t *weights; /* a row of `row_bytes` for each channel */
    const CRUMB_ROM crumb_channel *channels;
    /* sum((level - lowest) * a) over a patch */
    uint32_t (*dot)(const CRUMB_ROM crumb_conv_small_layer *layer, const CRUMB_ROM uint8_t *row,
                    const uint8_t *patch);
    const CRUMB_ROM uint16_t *rises; /* level - lowest, for crumb_small_dot_coded */
    int32_t residual_scale;
    uint32_t in, out, residual;
    uint32_t patch; /* scratch, if `copies` */
    uint16_t inputs, row_bytes;
    uint16_t groups, depth, group_channels; /* and each group's inputs in a tap, and outputs */
    int16_t lowest;
    uint8_t bits, copies, in_zero, shift, out_bits, residual_bits;
};

void crumb_conv_small(const CRUMB_ROM crumb_conv_small_layer *layer, uint8_t *arena);

/* A row is level - lowest in `bits` planes, top first, each with the first input in the lowest bit. */
uint32_t crumb_small_dot_planes(const CRUMB_ROM crumb_conv_small_layer *layer, const CRUMB_ROM uint8_t *row,
                                const uint8_t *patch);
/* A row is level - lowest in bytes. */
uint32_t crumb_small_dot_bytes(const CRUMB_ROM crumb_conv_small_layer *layer, const CRUMB_ROM uint8_t *row,
                               const uint8_t *patch);
/* A row is codes with no gaps, low bits first. */
uint32_t crumb_small_dot_coded(const CRUMB_ROM crumb_conv_small_layer *layer, const CRUMB_ROM uint8_t *row,
                               const uint8_t *patch);

#endif
