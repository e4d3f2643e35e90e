/* Any convolution of 16-bit inputs, for 32-bit cores.
 *
 * The windows of up to four pixels are copied side by side, so that they share the decoding of each weight.
 * Products are summed in 32 bits for as long as that is safe, and only those sums are added in 64. */
#ifndef CRUMB_CONV_16BIT_H
#define CRUMB_CONV_16BIT_H

#include "crumb_conv_general.h"

typedef struct {
    crumb_conv_general_layer general;
    uint32_t patches; /* scratch, [input][pixel] */
    uint16_t run;     /* the products that 32 bits can hold */
    uint8_t pixels;   /* 1 or 4 */
} crumb_conv_16bit_layer;

void crumb_conv_16bit(const CRUMB_ROM crumb_conv_16bit_layer *layer, uint8_t *arena);

#endif
