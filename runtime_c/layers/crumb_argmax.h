/* The position of the first greatest value in each row. */
#ifndef CRUMB_ARGMAX_H
#define CRUMB_ARGMAX_H

#include "crumb_base.h"

typedef struct {
    uint32_t in, out, rows;
    uint16_t length;
    uint8_t in_bits, out_bits;
} crumb_argmax_layer;

void crumb_argmax(const CRUMB_ROM crumb_argmax_layer *layer, uint8_t *arena);

#endif
