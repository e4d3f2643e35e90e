/* Convolution by multiplying, for 8-bit weights and any codebook. It is a method of crumb_strip.h.
 *
 * Levels are counted from the lowest, and taken a byte at a time. One multiplication serves two pixels. A
 * product of two bytes fills a lane, so each word of products is summed twice: whole, and shifted down. That
 * gives the high lane's sum and, by subtraction, the low lane's. */
#ifndef CRUMB_CONV_MULTIPLY_H
#define CRUMB_CONV_MULTIPLY_H

#include "crumb_strip.h"

enum { CRUMB_MULTIPLY_QUADS = 32 }; /* in a chunk, at most */

/* The weights are [block][chunk][channel][input], `bits` each with no gaps. A row of a chunk is filled up to
 * a whole byte, and three spare bytes end the table. */
typedef struct {
    crumb_strip_layer strip;
    /* Null if the weights are the levels. Otherwise each code's low byte and, if `level_bytes` is 2, then
     * each code's high byte. */
    const CRUMB_ROM uint8_t *codebook;
    uint8_t bits, level_bytes;
} crumb_conv_multiply_layer;

void crumb_conv_multiply(const CRUMB_ROM crumb_conv_multiply_layer *layer, uint8_t *arena);

/* A crumb_packer. An input takes four words. */
void crumb_multiply_pack(crumb_strip *strip, const uint32_t *pixels, uint32_t offset, uint32_t quads);

/* One chunk against some rows. */
typedef struct {
    const uint8_t *levels; /* [row][input] */
    const crumb_word *inputs;
    uint32_t input_count; /* whole quads */
    crumb_wide_row *rows, *rows_end;
    uint32_t add; /* to the rows, instead of replacing them */
} crumb_multiply_job;
CRUMB_FIELDS(crumb_multiply_job, 0, levels, inputs, input_count, rows);
CRUMB_FIELD(crumb_multiply_job, 16, rows_end);
CRUMB_FIELD(crumb_multiply_job, 20, add);

void crumb_multiply_rows(const crumb_multiply_job *job);

#endif
