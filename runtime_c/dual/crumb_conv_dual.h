/* Convolution of 8-bit inputs, for cores with SMLAD.
 *
 * An im2col function widens the windows of three pixels at a time, and a kernel of crumb_tile.h multiplies
 * them by the weights. Usually that kernel also writes the outputs; otherwise it stores sums, and C
 * requantizes them.
 *
 * The scratch holds any short channel records, expanded; then the sums of `block` channels, `room` quads, any
 * unpacked weights, and what im2col needs. */
#ifndef CRUMB_CONV_DUAL_H
#define CRUMB_CONV_DUAL_H

#include "crumb_codes.h"
#include "crumb_tile.h"

#define CRUMB_NO_LIMIT 0xffff /* there are no lanes, or the weights alone show that none can overflow */
#define CRUMB_SHORTEST_CHUNK 6 /* quads; it is faster to run the lanes apart than in shorter chunks */
#define CRUMB_CARRY_LIMIT 4681 /* 32767 / 7: the norm whose 3-bit lanes still total 16 bits */

/* When a second pass over a tile counts the norms of all its quads, and takes the centre from its inputs. */
enum { CRUMB_COUNT_NEVER = 0, CRUMB_COUNT_OVER_LIMIT = 1, CRUMB_COUNT_ALWAYS = 2 };

typedef struct crumb_conv_run crumb_conv_run;

typedef struct {
    crumb_geometry shape;
    void (*im2col)(crumb_conv_run *run); /* one of crumb_im2col.h */
    crumb_tile_kernel *kernel;
    crumb_tile_epilogue *epilogue; /* null if none suits */
    const void *weights;           /* operands, or for crumb_conv_unpacking the crumb_codes of 16-bit ones */
    const void *channels; /* crumb_channel, or if they are short the fields of a crumb_channels of width 3 */
    uint32_t in, out, residual, scratch;
    int32_t residual_scale; /* 0: no residual */
    uint16_t depth, width;  /* the input and output channels of one group */
    uint16_t quads, room;   /* in a tile, and in the scratch */
    uint16_t limit;         /* on a chunk's norm */
    uint16_t block;
    uint8_t short_channels, bias_shift; /* how many those are, or 0 */
    uint8_t bits, shift, out_bits, residual_bits;
    uint8_t step, quad_bytes; /* the quads that the kernel takes at a time, and a group's weights for each */
    uint8_t packed;           /* whether the epilogue is one of the fastest */
    uint8_t in_zero;          /* what the padding holds */
    uint8_t centre;           /* taken from every input, which shrinks the norms */
    uint8_t counting;         /* a CRUMB_COUNT_ */
    uint8_t repeats;          /* how many inputs only fill the last quad that im2col writes */
    uint8_t unfilled;         /* 1 if another quad follows that one, to fill a step; its weights are zero */
} crumb_conv_dual_layer;

/* A pass over the image, for some of the output channels. The job's inputs are the current tile. */
struct crumb_conv_run {
    crumb_tile_job job;
    const crumb_conv_dual_layer *layer;
    const uint8_t *in; /* at the first of the channels that it reads */
    uint8_t *out;      /* and writes */
    uint32_t channels, channel_bytes;
    uint32_t pitch; /* bytes between the outputs of two pixels */
    uint32_t quick; /* norms under this need nothing but the kernel */
    crumb_word *sums;
    crumb_quad *quads;
    crumb_word *spare; /* im2col's part of the scratch */
};

void crumb_conv_dual(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* For weights that no kernel reads as they are stored: it unpacks `block` channels for each pass. */
void crumb_conv_unpacking(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* Computes `pixels` pixels from number `first` on, from the current tile and those after it. `norm` is their
 * greatest. */
void crumb_run_tiles(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm);

#endif
