/* Convolution of 8-bit inputs, for cores with SMLAD. docs/kernels.md follows one from its record to its
 * bytes.
 *
 * For each tile of three pixels, the record's im2col function widens their windows into quads, its kernel
 * multiplies those by the weights, and its epilogue requantizes the sums. A tile that needs more than that,
 * such as one whose inputs could overflow a lane, goes to crumb_chunks.h. */
#ifndef CRUMB_CONV_DUAL_H
#define CRUMB_CONV_DUAL_H

#include "crumb_codes.h"
#include "crumb_tile.h"

#define CRUMB_NO_LIMIT 0xffff /* there are no lanes, or the weights alone show that none can overflow */
/* When a tile's quads are read again after im2col, to centre them and to give each its norms. */
enum { CRUMB_COUNT_NEVER = 0, CRUMB_COUNT_OVER_LIMIT = 1, CRUMB_COUNT_ALWAYS = 2 };

typedef struct crumb_conv_run crumb_conv_run;

typedef struct {
    crumb_geometry shape;

    /* The three stages. */
    void (*im2col)(crumb_conv_run *run); /* from crumb_im2col.h */
    crumb_tile_kernel *kernel;           /* from crumb_tile.h */
    crumb_tile_epilogue *epilogue;       /* from crumb_epilogue.h; if null, crumb_chunks.c requantizes */

    /* Tables. */
    const void *weights;  /* the operands of crumb_lanes.h; for crumb_conv_unpacking, a crumb_codes */
    const void *channels; /* a crumb_channel for each output channel, unless `short_channels` */

    /* Places in the arena, and then the scratch's parts, in words from its start. */
    uint32_t in, out, residual, scratch;
    uint16_t sums_at, quads_at, unpacked_at, im2col_at;

    /* Sizes. */
    uint16_t depth, width; /* the input and output channels of one group */
    uint16_t quads, room;  /* the quads of one tile, and those that the scratch holds */
    uint16_t block;        /* the channels whose sums are stored, or whose weights are unpacked, at once */
    uint8_t bits;          /* of an operand */
    uint8_t step;          /* the quads that the kernel takes at a time: 1 or 2 */
    uint8_t quad_bytes;    /* the weights that one quad meets in one group of channels */
    uint8_t spare_inputs;  /* 0 to 3, which only fill a window's last quad */
    uint8_t spare_quads;   /* 0 or 1 after that, which only fills a step; the weights of both are zero */
    uint8_t in_zero;       /* the value of the padding */

    /* Keeping the lanes exact. */
    uint16_t limit;     /* the greatest norm that one chunk may have, or CRUMB_NO_LIMIT */
    uint8_t centre;     /* is subtracted from every input, which shrinks the norms */
    uint8_t counting;   /* a CRUMB_COUNT_ */
    uint8_t short_sums; /* 1 if the epilogue takes sums of 16 bits, and with them chunks */

    /* Requantizing. */
    uint8_t shift, out_bits, residual_bits;
    /* If not 0, `channels` has this many triples of int16_t: scale, offset and bias >> bias_shift. They are
     * expanded to a crumb_channel each, at the start of the scratch. */
    uint8_t short_channels, bias_shift;
    int32_t residual_scale; /* 0 if there is no residual */
} crumb_conv_dual_layer;

/* One pass over the image, for some of the output channels. */
struct crumb_conv_run {
    crumb_tile_job job; /* its inputs are the current tile */
    const crumb_conv_dual_layer *layer;
    const uint8_t *in;                /* the first channel that the pass reads, in the first pixel */
    uint8_t *out;                     /* the first that it writes */
    uint32_t channels, channel_bytes; /* that it writes in each pixel */
    uint32_t pitch;                   /* bytes between the outputs of two pixels */
    uint32_t quick;                   /* a whole tile whose norms are below this needs only the kernel */
    crumb_word *sums;
    crumb_quad *quads;
    crumb_word *spare; /* the im2col function's part of the scratch */
};

void crumb_conv_dual(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* For weights that no kernel reads as they are stored: it unpacks `block` channels for each pass. */
void crumb_conv_unpacking(const crumb_conv_dual_layer *layer, uint8_t *arena);

/* Computes `pixels` pixels, from number `first` on, whose tiles start at the job's inputs. `norm` is the
 * greatest of their windows' norms. */
void crumb_run_tiles(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm);

/* Runs the kernel and its epilogue on the job's tiles, whose first pixel is number `first`. */
CRUMB_INLINE void crumb_run_kernel(crumb_conv_run *run, uint32_t first)
{
    run->job.out = run->out + first * run->pitch;
    run->job.out_end = run->job.out + run->channel_bytes;
    run->layer->kernel(&run->job);
}

/* The weights that follow those of this many accumulators. */
CRUMB_INLINE const crumb_word *crumb_weights_after(const crumb_conv_dual_layer *layer,
                                                   const crumb_word *weights, uint32_t accumulators)
{
    return weights + accumulators * layer->quads * layer->quad_bytes / 8;
}

#endif
