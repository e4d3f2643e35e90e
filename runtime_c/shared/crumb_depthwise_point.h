/* A depthwise convolution with one output pixel, whose window is the whole input, as in streaming models.
 * Each weight is used once, so it goes straight from its code into the sum. */
#ifndef CRUMB_DEPTHWISE_POINT_H
#define CRUMB_DEPTHWISE_POINT_H

#include "crumb_channel.h"
#include "crumb_codes.h"

typedef struct {
    crumb_codes codes; /* [channel][tap] */
    crumb_channels channels;
    uint32_t in, out;
    uint16_t channel_count, taps;
    uint8_t shift, out_bits;
} crumb_depthwise_point_layer;

void crumb_depthwise_point(const CRUMB_ROM crumb_depthwise_point_layer *layer, uint8_t *arena);

#endif
