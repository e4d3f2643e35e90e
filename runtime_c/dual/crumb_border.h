/* Copies an image of bytes into the middle of a larger one, whose border holds one value. */
#ifndef CRUMB_BORDER_H
#define CRUMB_BORDER_H

#include "crumb_base.h"

typedef struct {
    uint32_t in, out;
    uint16_t rows, row_bytes; /* of the input */
    uint16_t first, pitch;    /* where its first row goes, and the bytes from there to its second */
    uint16_t words;           /* in the output */
    uint8_t value;
} crumb_border_layer;

void crumb_add_border(const crumb_border_layer *layer, uint8_t *arena);

#endif
