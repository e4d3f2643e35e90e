/* The inner loops of convolution: the windows of three pixels times the weights of many channels.
 *
 * Channels come in groups of two accumulators, which is four channels with lanes and two without; see
 * crumb_lanes.h. The assembler relies on the order of the fields below. */
#ifndef CRUMB_TILE_H
#define CRUMB_TILE_H

#include "crumb_channel.h"
#include "crumb_lanes.h"

#define CRUMB_TILE_PIXELS 3
#define CRUMB_TILE_SHIFT 12 /* of the layers whose bytes these kernels can write themselves */

/* Four inputs of each pixel, widened. */
typedef struct CRUMB_MAY_ALIAS {
    uint32_t load[CRUMB_TILE_PIXELS]; /* of the window so far, these inputs included */
    uint32_t pair[2][CRUMB_TILE_PIXELS];
} crumb_quad;

enum {
    CRUMB_TILE_FINISH,   /* writes each pixel's output bytes; needs lanes */
    CRUMB_TILE_RESIDUAL, /* the same, with a residual added */
    CRUMB_TILE_STORE     /* writes the accumulators, as [group][accumulator][pixel] */
};

typedef struct {
    const crumb_word *weights;
    const crumb_quad *inputs, *end; /* an even number of them at 3 bits */
    uint32_t mask;
    uint32_t start; /* of every accumulator */
    uint8_t *out, *out_end;
    uint32_t pitch; /* bytes between the pixels' outputs */
    const crumb_channel *channels;
    uint32_t sums[CRUMB_TILE_PIXELS]; /* of each pixel's inputs, in the upper half */
    uint32_t mode;
    uint32_t skip; /* when storing: the bytes of each group's weights that these inputs do not use */
    int32_t residual_distance; /* from `out` */
    int32_t residual_scale;
    /* When finishing at 3 bits, null or the lengths in bytes of more chunks that follow `end`, and then 0.
     * The lanes' totals must fit 16 bits. */
    const crumb_word *chunks;
} crumb_tile_job;

typedef void crumb_tile_kernel(const crumb_tile_job *job);

/* By the width of their weights; crumb_tile_2 also takes 4 bits. Only the two so named can add a residual. */
void crumb_tile_2(const crumb_tile_job *job);
void crumb_tile_2_residual(const crumb_tile_job *job);
void crumb_tile_3(const crumb_tile_job *job);
void crumb_tile_3_residual(const crumb_tile_job *job);
void crumb_tile_8(const crumb_tile_job *job);
void crumb_tile_16(const crumb_tile_job *job);

/* One input of a window: its distance from the window's corner, and that of its place from the first quad. */
typedef struct CRUMB_MAY_ALIAS {
    uint16_t from, to;
} crumb_tap;

/* Fills the quads up to `end` from three windows, a byte at a time. It sets the last quad's loads only, and
 * they are right for up to 512 inputs. */
void crumb_gather(crumb_quad *quads, const crumb_quad *end, const crumb_tap *taps,
                  const uint8_t *const corners[CRUMB_TILE_PIXELS]);

#endif
