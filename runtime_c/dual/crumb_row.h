/* The inner loops of dense layers: a list of inputs times the weights of many channels.
 *
 * Channels come in groups of four accumulators, which is eight channels with lanes and four without; see
 * crumb_lanes.h. The assembler relies on the order of the fields below. */
#ifndef CRUMB_ROW_H
#define CRUMB_ROW_H

#include "crumb_lanes.h"

/* Four inputs, widened. Those that are all zero are left out of the list. */
typedef struct CRUMB_MAY_ALIAS {
    uint32_t
        weights; /* where theirs are, in bytes from a group's first; after the list's end, CRUMB_ROW_END */
    uint32_t pair[2];
} crumb_row_quad;

#define CRUMB_ROW_END 0xffffffffu

enum {
    CRUMB_ROW_ADD = 1,  /* add to the sums, instead of setting them */
    CRUMB_ROW_WIDE = 2, /* there are no lanes */
    CRUMB_ROW_LOW =
        4 /* when adding lanes: the high ones are masked off, so the low ones may fill their words */
};

typedef struct {
    const crumb_word *weights;
    uint32_t count; /* of quads; at least 1 */
    uint32_t mask;
    uint32_t mode;
    crumb_word *sums; /* of each channel's products */
    const crumb_row_quad *inputs;
    uint32_t group_bytes;
    const crumb_word *weights_end;
    uint32_t start; /* of every accumulator */
} crumb_row_job;

typedef void crumb_row_kernel(const crumb_row_job *job);

/* By the width of their weights; crumb_row_2 also takes 4 bits. */
void crumb_row_2(const crumb_row_job *job);
void crumb_row_3(const crumb_row_job *job);
void crumb_row_8(const crumb_row_job *job);

#endif
