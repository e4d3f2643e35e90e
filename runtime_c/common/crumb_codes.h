/* Reading codes that are packed with no gaps. */
#ifndef CRUMB_CODES_H
#define CRUMB_CODES_H

#include "crumb_base.h"

typedef struct {
    const CRUMB_ROM uint32_t *words;   /* `bits` for each code, low bits first; then a spare word */
    const CRUMB_ROM int16_t *codebook; /* null if a level is its code */
    uint8_t bits;
} crumb_codes;

/* The 32 bits from this one on, which hold at least four codes. */
CRUMB_INLINE uint32_t crumb_code_bits(const CRUMB_ROM uint32_t *words, uint32_t bit)
{
    const CRUMB_ROM uint32_t *word = words + bit / 32;
    return word[0] >> bit % 32 | word[1] << 1 << (31 - bit % 32);
}

/* Writes the levels of `count` codes, from number `first` on. `count` is at least 1. */
void crumb_widen_codes(const CRUMB_ROM crumb_codes *codes, uint32_t first, uint32_t count,
                       crumb_short *levels);

#endif
