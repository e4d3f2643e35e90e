/* Copies one run of bytes within the arena. */
#ifndef CRUMB_MOVE_H
#define CRUMB_MOVE_H

#include "crumb_base.h"

typedef struct {
    uint32_t in, out, size;
} crumb_move_layer;

void crumb_move(const CRUMB_ROM crumb_move_layer *layer, uint8_t *arena);

/* Copies from the first byte to the last, so `out` may overlap `in` from below. `size` is not zero. */
void crumb_move_bytes(uint8_t *out, const uint8_t *in, uint32_t size);

#endif
