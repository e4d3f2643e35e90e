#include "crumb_codes.h"
#include "crumb_arch.h"

CRUMB_SHARED void crumb_widen_codes(const CRUMB_ROM crumb_codes *codes, uint32_t first, uint32_t count,
                                    crumb_short *levels)
{
    const CRUMB_ROM uint32_t *words = codes->words;
    const CRUMB_ROM int16_t *codebook = codes->codebook;
    uint32_t bits = codes->bits, mask = ((uint32_t)1 << bits) - 1, bit = first * bits;

    CRUMB_ROLLED
    for (const crumb_short *end = levels + count / 4 * 4; levels != end; levels += 4, bit += 4 * bits) {
        uint32_t run = crumb_code_bits(words, bit);
        int32_t a = (int32_t)(run & mask), b = (int32_t)((run >>= bits) & mask);
        int32_t c = (int32_t)((run >>= bits) & mask), d = (int32_t)(run >> bits & mask);

        if (codebook)
            a = codebook[a], b = codebook[b], c = codebook[c], d = codebook[d];
        levels[0] = (int16_t)a, levels[1] = (int16_t)b, levels[2] = (int16_t)c, levels[3] = (int16_t)d;
    }
    if (count %= 4) {
        uint32_t run = crumb_code_bits(words, bit);
        CRUMB_ROLLED
        for (; count; count--, run >>= bits)
            *levels++ = codebook ? codebook[run & mask] : (int16_t)(run & mask);
    }
}
