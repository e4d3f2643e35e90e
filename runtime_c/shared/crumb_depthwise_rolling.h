/* 3x3 depthwise convolution for 32-bit cores without SIMD instructions.
 *
 * It takes one channel at a time, with the weights widened, and goes along each line of outputs with two
 * rolling sums, so that a column of three inputs is loaded once. Lines may run across or down the image.
 * There is no padded copy: a line at an edge reads only two rows, and the padding's share goes into the
 * biases. */
#ifndef CRUMB_DEPTHWISE_ROLLING_H
#define CRUMB_DEPTHWISE_ROLLING_H

#include "crumb_channel.h"
#include "crumb_codes.h"

/* How to step along a line. Distances are in bytes. */
typedef struct {
    uint32_t along;            /* to the next input of the line, and to the next output */
    uint32_t across;           /* to the window's next row */
    uint32_t span;             /* of the outputs whose last column is not padding */
    int32_t in_skip, out_skip; /* from past the last column and the span to the next line */
    uint8_t preload;           /* the columns to load before the loop */
    uint8_t padded_end;        /* one more output follows the span */
    uint8_t shift;
    uint8_t odd; /* whether the span has an odd number of outputs */
} crumb_rolling_line;
CRUMB_FIELDS(crumb_rolling_line, 0, along, across, span, in_skip);
CRUMB_FIELD(crumb_rolling_line, 16, out_skip);
CRUMB_FIELD(crumb_rolling_line, 20, preload);
CRUMB_FIELD(crumb_rolling_line, 21, padded_end);
CRUMB_FIELD(crumb_rolling_line, 22, shift);
CRUMB_FIELD(crumb_rolling_line, 23, odd);

/* Some lines of one channel. The offsets are in crumb_depthwise_rolling_job.h. */
typedef struct {
    const int32_t *weights; /* [row][tap along the line] */
    int32_t bias;
    int32_t first_bias, end_padding; /* the bias with a column of padding before it, and a column after */
    uintptr_t in, out;               /* numbers, because they end up outside the arena */
    uint32_t lines, rows;            /* 2 or 3 rows */
    crumb_rolling_line line;
} crumb_rolling_job;
CRUMB_FIELDS(crumb_rolling_job, 0, weights, bias, first_bias, end_padding);
CRUMB_FIELDS(crumb_rolling_job, 16, in, out, lines, rows);
CRUMB_FIELD(crumb_rolling_job, 32, line);

/* For each stride along the line. */
void crumb_rolling_stride1(const crumb_rolling_job *job);
void crumb_rolling_stride2(const crumb_rolling_job *job);

typedef struct {
    crumb_codes codes; /* [channel][row][tap along the line] */
    crumb_channels channels;
    void (*run_lines)(const crumb_rolling_job *job);
    crumb_rolling_line line;
    uint32_t in, out;
    uint32_t in_pitch, out_pitch; /* from line to line */
    uint16_t channel_count, inner_lines;
    uint8_t padded_first_line, padded_last_line, in_zero;
} crumb_depthwise_rolling_layer;

void crumb_depthwise_rolling(const CRUMB_ROM crumb_depthwise_rolling_layer *layer, uint8_t *arena);

#endif
