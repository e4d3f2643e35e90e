/* Any depthwise convolution of bytes, for 32-bit cores without SIMD instructions.
 *
 * One channel at a time is copied into a padded plane, so the output may overwrite the input. A line of the
 * plane is sorted by each column's remainder under the stride. Neighbouring outputs then read neighbouring
 * bytes, and four of them share each weight. Lines may run across or down the image. */
#ifndef CRUMB_DEPTHWISE_PLANE_H
#define CRUMB_DEPTHWISE_PLANE_H

#include "crumb_channel.h"
#include "crumb_codes.h"

/* The lines of a tensor. Distances are in elements. */
typedef struct {
    uint32_t along, across;
    uint16_t length, count;
} crumb_plane_lines;

typedef struct {
    crumb_codes codes; /* [output channel][tap] */
    crumb_channels channels;
    const CRUMB_ROM uint32_t *places; /* of each tap in the plane, from the window's corner */
    crumb_plane_lines in_lines, out_lines;
    uint32_t plane_size, plane_pitch;
    uint32_t first_line;   /* where the input's goes in the plane */
    uint32_t window_pitch; /* in the plane, from one line of windows to the next */
    uint32_t phase_length; /* the columns of a plane's line that have one remainder */
    int32_t residual_scale;
    uint32_t in, out, residual;
    uint32_t plane, taps, sums; /* scratch */
    uint16_t stride, padding;   /* along a line */
    uint16_t in_channels, multiplier, tap_count;
    uint8_t in_zero, shift, out_bits, residual_bits;
} crumb_depthwise_plane_layer;

void crumb_depthwise_plane(const CRUMB_ROM crumb_depthwise_plane_layer *layer, uint8_t *arena);

enum { CRUMB_PLANE_BLOCK = 4 }; /* outputs that are summed together */

typedef struct {
    crumb_word weight, place;
} crumb_plane_tap;
CRUMB_FIELD(crumb_plane_tap, 0, weight);
CRUMB_FIELD(crumb_plane_tap, 4, place);
CRUMB_SIZE(crumb_plane_tap, 8);

typedef struct {
    const crumb_plane_tap *taps, *taps_end;
    crumb_word *sums, *sums_end;
    uint32_t bias;
} crumb_plane_job;
CRUMB_FIELDS(crumb_plane_job, 0, taps, taps_end, sums, sums_end);
CRUMB_FIELD(crumb_plane_job, 16, bias);
CRUMB_ASSERT(plane_block, CRUMB_PLANE_BLOCK == 4);

/* The sums of one line of windows, in whole blocks. */
void crumb_plane_sum_line(const crumb_plane_job *job, const uint8_t *corner);

#endif
