/* Convolution of 8-bit inputs, for cores with SMLAD.
 *
 * A walk widens the windows of three pixels at a time, and a kernel of crumb_tile.h multiplies them by the
 * weights. Usually that kernel also writes the bytes; otherwise it stores sums, and C finishes them.
 *
 * The scratch holds the quads of a tile, the sums of `block` channels, any unpacked weights, and what the
 * walk needs. */
#ifndef CRUMB_CONV_DUAL_H
#define CRUMB_CONV_DUAL_H

#include "crumb_codes.h"
#include "crumb_tile.h"

#define CRUMB_NO_LIMIT 0xffff /* the weights alone show that no lane can overflow */

typedef struct crumb_conv_run crumb_conv_run;

typedef struct {
    crumb_geometry shape;
    void (*walk)(crumb_conv_run *run); /* one of crumb_conv_walk.h */
    crumb_tile_kernel *kernel;
    const void *weights; /* operands, or for crumb_conv_unpacking the crumb_codes of 16-bit ones */
    const crumb_channel *channels;
    uint32_t in, out, residual, scratch;
    int32_t residual_scale; /* 0: no residual */
    uint16_t depth, width;  /* the input and output channels of one group */
    uint16_t quads;         /* that a window fills */
    uint16_t limit;         /* on a chunk's load */
    uint16_t block;
    uint8_t bits, shift, out_bits, residual_bits;
    uint8_t mode;            /* of the kernel, when the lanes allow */
    uint8_t in_zero;         /* what the padding holds */
    uint8_t centred, centre; /* whether `centre` is first taken from every input, which shrinks the loads */
    uint8_t repeats;         /* how often a window's last quads repeat one value, to fill them */
} crumb_conv_dual_layer;

/* A pass over the image, for some of the output channels. */
struct crumb_conv_run {
    crumb_tile_job job;
    const crumb_conv_dual_layer *layer;
    const uint8_t *in; /* at the first of the channels that it reads */
    uint8_t *out;      /* and writes */
    const uint8_t *residual;
    uint32_t channels;
    uint32_t quick; /* loads under this need only crumb_finish_tile */
    crumb_quad *quads;
    crumb_word *spare; /* the walk's part of the scratch */
};

void crumb_conv_dual(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* For weights that no kernel reads as they are stored: it unpacks `block` channels for each pass. */
void crumb_conv_unpacking(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* The sum of pixel p's inputs, from the sum of all that its quads hold. */
CRUMB_INLINE uint32_t crumb_window_sum(const crumb_conv_dual_layer *layer, const crumb_quad *last, unsigned p,
                                       uint32_t sum)
{
    return sum - layer->repeats * (uint32_t)((int32_t)last->pair[1][p] >> 16);
}

/* Computes the tile in `run->quads`, whose first output has index `first`. If its `count` of pixels is under
 * three, the others must repeat the first. */
void crumb_run_tile(crumb_conv_run *run, uint32_t first, uint32_t count);

/* The same for a whole tile that needs nothing but its kernel. a, b and c are the sums of its inputs. */
CRUMB_INLINE void crumb_finish_tile(crumb_conv_run *run, uint32_t first, uint32_t a, uint32_t b, uint32_t c)
{
    run->job.out = run->out + first;
    run->job.out_end = run->job.out + run->channels;
    run->job.sums[0] = a << 16;
    run->job.sums[1] = b << 16;
    run->job.sums[2] = c << 16;
    run->layer->kernel(&run->job);
}

#endif
