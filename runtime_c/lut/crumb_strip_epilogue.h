/* The last stage of a strip (see crumb_strip.h): from each channel's eight sums to its eight outputs. */
#ifndef CRUMB_STRIP_EPILOGUE_H
#define CRUMB_STRIP_EPILOGUE_H

#include "crumb_pairs.h"

enum {
    CRUMB_STRIP_PIXELS = 8,
    CRUMB_STRIP_PAIRS = 4,
    CRUMB_NARROW_ROW_BYTES = 28,
    CRUMB_WIDE_ROW_BYTES = 44
};

/* An output is saturate((scale * sum + offset * sum(a) + bias + residual term) >> shift), modulo 2^32. */
typedef struct {
    crumb_word scale, offset, bias;
} crumb_factors;
CRUMB_FIELD(crumb_factors, 0, scale);
CRUMB_FIELD(crumb_factors, 4, offset);
CRUMB_FIELD(crumb_factors, 8, bias);
CRUMB_SIZE(crumb_factors, 12);

/* One channel of a strip. Sums that fit 16 bits stay in their lanes. */
typedef struct {
    crumb_factors factors;
    crumb_word pairs[CRUMB_STRIP_PAIRS];
} crumb_narrow_row;
CRUMB_FIELD(crumb_narrow_row, 12, pairs);
CRUMB_SIZE(crumb_narrow_row, CRUMB_NARROW_ROW_BYTES);

typedef struct {
    crumb_factors factors;
    crumb_word sums[CRUMB_STRIP_PIXELS];
} crumb_wide_row;
CRUMB_FIELD(crumb_wide_row, 12, sums);
CRUMB_SIZE(crumb_wide_row, CRUMB_WIDE_ROW_BYTES);
CRUMB_ASSERT(strip_rows, CRUMB_NARROW_ROW_BYTES == 28 && CRUMB_WIDE_ROW_BYTES == 44);

typedef struct {
    const uint8_t *rows, *rows_end;
    uint32_t pitch; /* the channels of a pixel */
    uint32_t shift;
    const uint8_t *residual; /* of the first pixel's first channel */
    uint32_t residual_scale;
    uint32_t input_sums[CRUMB_STRIP_PIXELS];
    uint8_t wide, out_bits, residual_bits; /* residual_bits is 0 if there is none */
} crumb_strip_epilogue;
CRUMB_FIELDS(crumb_strip_epilogue, 0, rows, rows_end, pitch, shift);
CRUMB_FIELD(crumb_strip_epilogue, 16, residual);
CRUMB_FIELD(crumb_strip_epilogue, 20, residual_scale);
CRUMB_FIELD(crumb_strip_epilogue, 24, input_sums);

/* These write a whole strip, from `out` on. They are named for the rows that they read, and write bytes
 * unless the name ends in 16. Those that end in `add` take a residual of bytes. */
void crumb_strip_epilogue_narrow(const crumb_strip_epilogue *job, uint8_t *out);
void crumb_strip_epilogue_narrow_add(const crumb_strip_epilogue *job, uint8_t *out);
void crumb_strip_epilogue_narrow_16(const crumb_strip_epilogue *job, uint8_t *out);
void crumb_strip_epilogue_wide(const crumb_strip_epilogue *job, uint8_t *out);
void crumb_strip_epilogue_wide_add(const crumb_strip_epilogue *job, uint8_t *out);
void crumb_strip_epilogue_wide_16(const crumb_strip_epilogue *job, uint8_t *out);

/* Any rows, any tensors and any number of pixels, more slowly. */
void crumb_strip_epilogue_any(const crumb_strip_epilogue *job, uint8_t *out, uint32_t pixels);

#endif
