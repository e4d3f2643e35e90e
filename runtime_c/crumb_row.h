/* The inner loops of dense layers: one run of inputs times the weights of many channels.
 *
 * Channels come in groups of four accumulators, which is eight channels with lanes and four without; see
 * crumb_lanes.h. The assembler relies on the order of the fields below. */
#ifndef CRUMB_ROW_H
#define CRUMB_ROW_H

#include "crumb_lanes.h"

typedef struct {
    const crumb_word *weights;
    const crumb_word *inputs, *end; /* whole quads, as pairs */
    uint32_t mask;
    uint32_t start; /* of every accumulator */
    uint32_t skip;  /* the bytes of each group's weights that these inputs do not use */
    crumb_word *accumulators, *accumulators_end;
} crumb_row_job;

typedef void crumb_row_kernel(const crumb_row_job *job);

/* By the width of their weights; crumb_row_2 also takes 4 bits. */
void crumb_row_2(const crumb_row_job *job);
void crumb_row_3(const crumb_row_job *job);
void crumb_row_8(const crumb_row_job *job);

#endif
