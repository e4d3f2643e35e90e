/* Convolution a strip of eight output pixels at a time, for 32-bit cores without SIMD instructions.
 *
 * A function of crumb_strip_im2col.h *appends* the strip's inputs, in quads of four. A method *packs* them
 * into scratch, with two pixels to a word. When a chunk of quads is there, the method *accumulates* it: it
 * adds the chunk's products to every channel's row. crumb_conv_lookup.h and crumb_conv_multiply.h are the
 * methods, and crumb_strip_epilogue.h turns the rows into outputs.
 *
 * The strip that is short of pixels comes first. Unless that would spoil a residual, it is written whole, and
 * the next one overwrites its surplus. */
#ifndef CRUMB_STRIP_H
#define CRUMB_STRIP_H

#include "crumb_channel.h"
#include "crumb_strip_epilogue.h"

typedef struct crumb_strip crumb_strip;

typedef struct {
    crumb_geometry shape;
    /* The channels are computed in blocks, each over the whole image. A block reads `depth` channels of the
     * input: all of them, or those of its group. */
    uint16_t block_channels, depth;
    uint16_t quads, chunk_quads; /* in a window, and in each chunk but the last */
    uint8_t in_zero, shift, out_bits, residual_bits;
    crumb_channels channels;
    const CRUMB_ROM uint8_t *weights;
    const CRUMB_ROM uint16_t *taps; /* for crumb_strip_im2col_patches */
    void (*im2col)(crumb_strip *strip, uint32_t pixels);
    void (*epilogue)(const crumb_strip_epilogue *job, uint8_t *out); /* null for crumb_strip_epilogue_any */
    /* sum(level * a) is a row's sum - excess + origin * sum(a). */
    uint32_t excess;
    int32_t origin;
    int32_t residual_scale;
    uint32_t in, out, residual;
    uint32_t rows, spare, packed; /* scratch; `spare` holds eight patches, or one pixel of padding */
} crumb_strip_layer;

/* A window's top left corner. It may lie in the padding; its place in the arena may then wrap around. */
typedef struct {
    int32_t top, left;
    uint32_t at;
} crumb_corner;

/* Packs `quads` quads of each pixel `p`, from `pixels[p] + offset` in the arena, after those in the chunk.
 * Adds them to `pair_sums`. */
typedef void crumb_packer(crumb_strip *strip, const uint32_t *pixels, uint32_t offset, uint32_t quads);

struct crumb_strip {
    uint8_t *arena;
    crumb_word *packed_inputs;
    uint32_t quads;                        /* in the chunk so far */
    uint32_t pair_sums[CRUMB_STRIP_PAIRS]; /* of those quads' inputs, in lanes */

    const CRUMB_ROM crumb_strip_layer *layer;
    crumb_packer *pack;
    void (*accumulate)(crumb_strip *strip);
    const CRUMB_ROM uint8_t *weights; /* the chunk's; `accumulate` moves on to the next */
    uint32_t chunk, quads_left;       /* the chunks before this one, and the quads that are not packed yet */
    uint32_t channels;                /* in the block */
    crumb_corner next;                /* the first window that is not appended yet */
    crumb_strip_epilogue output;
};
CRUMB_FIELDS(crumb_strip, 0, arena, packed_inputs, quads, pair_sums);

/* The method has set `arena`, `packed_inputs`, `layer`, `pack`, `accumulate` and `output.wide`. */
void crumb_strip_run(crumb_strip *strip);

/* Appends the next `quads` quads of each window, which lie in one run of bytes: see crumb_packer. */
void crumb_strip_append(crumb_strip *strip, const uint32_t *pixels, uint32_t offset, uint32_t quads);

/* Four inputs of two pixels, as a word of two lanes for each input. */
CRUMB_INLINE void crumb_pair_up(uint32_t first, uint32_t second, uint32_t lanes[4])
{
    uint32_t swapped = (first >> 16 ^ second) & 0xffff;
    uint32_t low = first ^ swapped << 16, high = second ^ swapped;

    lanes[0] = low & CRUMB_BOTH_LANES(0xff);
    lanes[1] = low >> 8 & CRUMB_BOTH_LANES(0xff);
    lanes[2] = high & CRUMB_BOTH_LANES(0xff);
    lanes[3] = high >> 8 & CRUMB_BOTH_LANES(0xff);
}

#endif
