/* Depthwise convolution of bytes with any window, for cores with SMLAD. The channels are a multiple of four.
 *
 * It unpacks the filters of `block` channels for each pass over the image. The scratch holds those, then a
 * word for each of `taps`, and then a byte of padding for each of the channels. */
#ifndef CRUMB_DEPTHWISE_DUAL_H
#define CRUMB_DEPTHWISE_DUAL_H

#include "crumb_channel.h"
#include "crumb_codes.h"
#include "crumb_simd.h"

typedef struct {
    crumb_geometry shape;
    crumb_codes codes; /* [channel][ky][kx] */
    crumb_channels channels;
    uint32_t in, out, scratch;
    uint16_t block;
    uint16_t taps; /* of a window, rounded up to an even number */
    uint8_t shift, in_zero;
} crumb_depthwise_dual_layer;

void crumb_depthwise_dual(const crumb_depthwise_dual_layer *layer, uint8_t *arena);

/* The inner loop: one window of many channels. */
typedef struct {
    /* For each four channels: their biases, and then a word each for every two taps. */
    const crumb_word *filters;
    const uint8_t *in;
    const crumb_word *taps, *taps_end; /* their distances from `in` */
    uint32_t shift;
    uint8_t *out, *out_end;
} crumb_window_job;
CRUMB_FIELDS(crumb_window_job, 0, filters, in, taps, taps_end);
CRUMB_FIELD(crumb_window_job, 16, shift);
CRUMB_FIELD(crumb_window_job, 20, out);
CRUMB_FIELD(crumb_window_job, 24, out_end);

void crumb_filter_window(const crumb_window_job *job);

#endif
