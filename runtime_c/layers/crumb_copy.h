/* Data movement: transposes, slices, padding, concatenation and the like, as strided blocks. */
#ifndef CRUMB_COPY_H
#define CRUMB_COPY_H

#include "crumb_walk.h"

typedef struct {
    const CRUMB_ROM crumb_axis *blocks;
    uint32_t in, out;
} crumb_copy_layer;

/* The blocks count in the unit that the name gives. For `runs` that is bytes, and rows are contiguous. */
void crumb_copy_runs(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena);
void crumb_copy_bytes(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena);
void crumb_copy_shorts(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena);
void crumb_copy_words(const CRUMB_ROM crumb_copy_layer *layer, uint8_t *arena);

typedef struct {
    const CRUMB_ROM crumb_axis *blocks;
    uint32_t out, value;
    uint8_t bits; /* 8, 16 or 32: of the value, and of the unit that the blocks count in */
} crumb_fill_layer;

void crumb_fill(const CRUMB_ROM crumb_fill_layer *layer, uint8_t *arena);

/* Copies constants from a table, where the blocks' first input is the index. */
typedef struct {
    const CRUMB_ROM crumb_axis *blocks;
    const CRUMB_ROM int16_t *values;
    uint32_t out;
    uint8_t bits;
} crumb_constants_layer;

void crumb_constants(const CRUMB_ROM crumb_constants_layer *layer, uint8_t *arena);

/* Copies elements that follow no pattern: out[i] = rescale(in[index[i]]), unless the index is CRUMB_SKIP. */
#define CRUMB_SKIP 0xFFFFu

typedef struct {
    const CRUMB_ROM uint16_t *index;
    crumb_scaling scaling;
    uint32_t in, out, count;
    uint8_t in_bits, out_bits;
} crumb_copy_listed_layer;

void crumb_copy_listed(const CRUMB_ROM crumb_copy_listed_layer *layer, uint8_t *arena);

#endif
