/* A function of one value, between tensors whose channels each have their own scale and offset. */
#ifndef CRUMB_CHANNEL_MAP_H
#define CRUMB_CHANNEL_MAP_H

#include "crumb_base.h"

#define CRUMB_CHANNEL_SEGMENT_BITS 7 /* a constant, which frees two registers in the loop */
#define CRUMB_CHANNEL_POINTS ((65536L >> CRUMB_CHANNEL_SEGMENT_BITS) + 1)

/* Two lines, (x * multiplier + bias) >> shift: from the input to the channel's curve, and on to the output.
 */
typedef struct {
    int32_t in_bias, out_bias;
    int16_t in_multiplier, out_multiplier;
    uint8_t in_shift, out_shift, curve;
} crumb_map_channel;

typedef struct {
    const CRUMB_ROM crumb_map_channel *channels;
    const CRUMB_ROM int16_t *curves; /* each has CRUMB_CHANNEL_POINTS, over all 16-bit arguments */
    uint32_t in, out, pixels, channel_count;
    uint32_t table; /* 256 bytes of scratch, for crumb_channel_map_tabulated */
    uint8_t in_bits, out_bits;
} crumb_channel_map_layer;

/* For any widths. */
void crumb_channel_map(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena);

/* From 8 bits to 8. */
void crumb_channel_map_8(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena);

/* The same, for many pixels: it works out each channel's 256 results once, and looks them up. */
void crumb_channel_map_tabulated(const CRUMB_ROM crumb_channel_map_layer *layer, uint8_t *arena);

#endif
