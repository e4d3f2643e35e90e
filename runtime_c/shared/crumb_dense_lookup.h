/* A dense layer with 2-bit weights by table lookup, for inputs of which few are 0, and for symmetric levels.
 *
 * Every eight inputs get a table of their 256 subset sums, and a byte of a bit plane picks one entry. A level
 * is `origin + low_factor * low bit + high_factor * high bit`. */
#ifndef CRUMB_DENSE_LOOKUP_H
#define CRUMB_DENSE_LOOKUP_H

#include "crumb_dense_scale.h"

enum { CRUMB_DENSE_TABLES = 4 /* in a chunk */, CRUMB_DENSE_ENTRIES = 256 /* in a table */ };

typedef struct {
    crumb_dense_sums dense;
    /* [chunk][channel][table][low plane, high plane], then six spare bytes. The last chunk has only as many
     * tables as it needs. */
    const CRUMB_ROM uint8_t *weights;
    uint32_t tables; /* scratch */
    uint16_t low_factor, high_factor;
} crumb_dense_lookup_layer;

void crumb_dense_lookup(const CRUMB_ROM crumb_dense_lookup_layer *layer, uint8_t *arena);

/* One chunk against every channel. */
typedef struct {
    const CRUMB_ROM uint8_t *weights;
    crumb_word *sums, *sums_end;
    uint32_t pitch; /* the bytes of one channel's weights */
    uint32_t low_factor, high_factor;
    const crumb_ushort *tables;
} crumb_dense_chunk;
CRUMB_FIELDS(crumb_dense_chunk, 0, weights, sums, sums_end, pitch);
CRUMB_FIELD(crumb_dense_chunk, 16, low_factor);
CRUMB_FIELD(crumb_dense_chunk, 20, high_factor);
CRUMB_FIELD(crumb_dense_chunk, 24, tables);
CRUMB_ASSERT(dense_tables, CRUMB_DENSE_TABLES == 4 && CRUMB_DENSE_ENTRIES == 256);

void crumb_dense_look_up(const crumb_dense_chunk *chunk);

#endif
