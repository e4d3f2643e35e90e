/* The inner loops of convolution: the windows of three pixels times the weights of many channels.
 *
 * Channels come in groups of two accumulators, which is four channels with lanes and two without; see
 * crumb_lanes.h. */
#ifndef CRUMB_TILE_H
#define CRUMB_TILE_H

#include "crumb_channel.h"
#include "crumb_lanes.h"

#define CRUMB_TILE_PIXELS 3
#define CRUMB_QUAD_BYTES 36
CRUMB_ASSERT(tile_in_assembler, CRUMB_TILE_PIXELS == 3 && CRUMB_QUAD_BYTES == 36);

/* Four inputs of each pixel, widened. */
typedef struct CRUMB_MAY_ALIAS {
    uint32_t norm[CRUMB_TILE_PIXELS]; /* the L1 norm of the window, up to and including these inputs */
    uint32_t pair[2][CRUMB_TILE_PIXELS];
} crumb_quad;
CRUMB_FIELD(crumb_quad, 0, norm);
CRUMB_FIELD(crumb_quad, 12, pair);
CRUMB_SIZE(crumb_quad, CRUMB_QUAD_BYTES);

typedef struct crumb_tile_job crumb_tile_job;

/* Writes one group's outputs; see crumb_epilogue.h. Only the kernels may call one: in assembler it is a part
 * of them. */
typedef void crumb_tile_epilogue(const crumb_tile_job *job, uint32_t products[4][CRUMB_TILE_PIXELS],
                                 const crumb_quad *last, uint32_t tile, uint32_t group);

struct crumb_tile_job {
    const crumb_word *weights;
    /* The tile's quads; at 3 bits, an even number. An epilogue takes the sums of the inputs from the last
     * one's norms. */
    const crumb_quad *inputs, *end;
    uint32_t mask; /* picks one operand from a word of weights */
    uint8_t *out, *out_end;
    /* Bytes from the first pixel's outputs to the others'; 0 for a pixel that is missing. */
    uint32_t second, third;
    const crumb_channel *channels;
    uint32_t tiles; /* whose quads follow each other, and whose outputs are three pixels apart */
    uint32_t skip;  /* the bytes of each group's weights that these inputs do not use */
    uint32_t store; /* nonzero to write the accumulators instead, as [group][accumulator][pixel] */
    uint32_t start; /* the value that every accumulator starts from */
    uint32_t shift;
    int32_t residual_distance; /* from `out` */
    int32_t residual_scale;
    /* Null, or the bytes of quads in each chunk of one 3-bit tile, and then 0. The kernel carries the lanes
     * from chunk to chunk itself, so their totals must fit 16 bits. */
    const crumb_word *chunks;
    crumb_tile_epilogue *epilogue;
};
CRUMB_FIELDS(crumb_tile_job, 0, weights, inputs, end, mask);
CRUMB_FIELDS(crumb_tile_job, 16, out, out_end, second, third);
CRUMB_FIELDS(crumb_tile_job, 32, channels, tiles, skip, store);
CRUMB_FIELDS(crumb_tile_job, 48, start, shift, residual_distance, residual_scale);
CRUMB_FIELD(crumb_tile_job, 64, chunks);
CRUMB_FIELD(crumb_tile_job, 68, epilogue);

typedef void crumb_tile_kernel(const crumb_tile_job *job);

/* By the width of their weights; crumb_tile_2 also takes 4 bits. */
void crumb_tile_2(const crumb_tile_job *job);
void crumb_tile_3(const crumb_tile_job *job);
void crumb_tile_8(const crumb_tile_job *job);
void crumb_tile_16(const crumb_tile_job *job);

/* For 2 or 4 bits, and windows that are three wide and one apart: those share five columns, and so need fewer
 * loads. Quads come in twos: the last three columns, and then the three before those. Their operands are
 * [pair][kx][accumulator]. */
void crumb_tile_columns(const crumb_tile_job *job);

#endif
