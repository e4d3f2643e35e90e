/* 3x3 depthwise convolution of bytes, for cores with SMLAD.
 *
 * The scratch holds the filters of `batch` channels and, at stride 1, a word for each place of a line. */
#ifndef CRUMB_DEPTHWISE_3X3_H
#define CRUMB_DEPTHWISE_3X3_H

#include "crumb_channel.h"
#include "crumb_codes.h"
#include "crumb_dw3.h"

typedef struct crumb_depthwise_3x3_layer crumb_depthwise_3x3_layer;

struct crumb_depthwise_3x3_layer {
    void (*kernel)(const crumb_dw3_job *job);
    void (*unpack)(const crumb_depthwise_3x3_layer *layer, uint32_t first, crumb_dw3_filter *filters,
                   const crumb_dw3_filter *end);
    crumb_codes codes; /* in the order of crumb_dw3_filter */
    crumb_channels channels;
    uint32_t in, out, scratch;
    uint16_t count, batch;                                   /* of channels */
    uint16_t along, across, length, out_length, whole_lines; /* these and the next three: see crumb_dw3.h */
    uint8_t line_before, line_after, pad_start;
};

/* Fill in the filters of the channels from `first` on. The first is for codes with no codebook. */
void crumb_unpack_even_3x3(const crumb_depthwise_3x3_layer *layer, uint32_t first, crumb_dw3_filter *filters,
                           const crumb_dw3_filter *end);
void crumb_unpack_any_3x3(const crumb_depthwise_3x3_layer *layer, uint32_t first, crumb_dw3_filter *filters,
                          const crumb_dw3_filter *end);

void crumb_depthwise_3x3(const crumb_depthwise_3x3_layer *layer, uint8_t *arena);

#endif
