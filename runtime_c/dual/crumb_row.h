/* The inner loops of dense layers: a list of inputs times the weights of many channels.
 *
 * Channels come in groups of four accumulators, which is eight channels with lanes and four without; see
 * crumb_lanes.h. */
#ifndef CRUMB_ROW_H
#define CRUMB_ROW_H

#include "crumb_lanes.h"

#define CRUMB_ROW_END 0xffffffffu
#define CRUMB_ROW_QUAD_BYTES 12

/* Four inputs, widened. Those that are all zero are left out of the list. */
typedef struct CRUMB_MAY_ALIAS {
    uint32_t weights; /* their offset in bytes within a group's; CRUMB_ROW_END ends the list */
    uint32_t pair[2];
} crumb_row_quad;
CRUMB_FIELD(crumb_row_quad, 0, weights);
CRUMB_FIELD(crumb_row_quad, 4, pair);
CRUMB_SIZE(crumb_row_quad, CRUMB_ROW_QUAD_BYTES);
CRUMB_ASSERT(row_quad_in_assembler, CRUMB_ROW_QUAD_BYTES == 12);

enum {
    CRUMB_ROW_ADD = 1,  /* add to the sums, instead of setting them */
    CRUMB_ROW_WIDE = 2, /* there are no lanes */
    CRUMB_ROW_LOW = 4   /* only the low lanes are run, so they may fill their words */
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
    uint32_t start; /* the value that every accumulator starts from */
} crumb_row_job;
CRUMB_FIELDS(crumb_row_job, 0, weights, count, mask, mode);
CRUMB_FIELDS(crumb_row_job, 16, sums, inputs, group_bytes, weights_end);
CRUMB_FIELD(crumb_row_job, 32, start);
CRUMB_ASSERT(row_modes, CRUMB_ROW_ADD == 1 && CRUMB_ROW_WIDE == 2 && CRUMB_ROW_LOW == 4);

typedef void crumb_row_kernel(const crumb_row_job *job);

/* By the width of their weights; crumb_row_2 also takes 4 bits. */
void crumb_row_2(const crumb_row_job *job);
void crumb_row_3(const crumb_row_job *job);
void crumb_row_8(const crumb_row_job *job);

#endif
