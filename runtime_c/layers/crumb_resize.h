/* Bilinear resizing: across, keeping two extra bits, and then down. */
#ifndef CRUMB_RESIZE_H
#define CRUMB_RESIZE_H

#include "crumb_base.h"

/* The two rows or columns that an output lies between, and the 12-bit weight of the second. */
typedef struct {
    uint16_t before, after, weight;
} crumb_resize_tap;

typedef struct {
    const CRUMB_ROM crumb_resize_tap *rows, *columns;
    uint32_t in, out, in_w, out_h, out_w, channels;
} crumb_resize_layer;

void crumb_resize_8(const CRUMB_ROM crumb_resize_layer *layer, uint8_t *arena);
void crumb_resize_16(const CRUMB_ROM crumb_resize_layer *layer, uint8_t *arena);

#endif
