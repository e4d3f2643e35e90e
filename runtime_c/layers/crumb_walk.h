/* Walks the rows of strided blocks, for the kernels that copy, broadcast and combine tensors. */
#ifndef CRUMB_WALK_H
#define CRUMB_WALK_H

#include "crumb_base.h"

#define CRUMB_WALK_AXES 6

/* A length, and a step through each of an output and two inputs. Steps are in elements.
 *
 * A table of blocks holds, for each block, a header and then its axes from the innermost out. A header
 * counts the axes and holds the first positions; one that counts none ends the table. The step of an outer
 * axis includes the way back along the other outer axes inside it. */
typedef struct {
    int32_t count, out, a, b;
} crumb_axis;

typedef struct {
    const CRUMB_ROM crumb_axis *row;  /* the innermost axis */
    const CRUMB_ROM crumb_axis *next; /* the next block's header */
    int32_t out, a, b;                /* where this row starts */
    int32_t left[CRUMB_WALK_AXES];    /* steps still to take on each outer axis */
} crumb_walk;

/* Moves to the next row, and returns 0 when there is none. */
int crumb_walk_next(crumb_walk *walk);

/* Leaves `walk` before the first row. */
CRUMB_INLINE void crumb_walk_start(crumb_walk *walk, const CRUMB_ROM crumb_axis *blocks)
{
    walk->row = blocks;
    walk->next = blocks;
}

#endif
