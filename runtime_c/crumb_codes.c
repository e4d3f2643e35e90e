#include "crumb_codes.h"
#include "crumb_arch.h"

CRUMB_SHARED void crumb_widen_codes(const CRUMB_ROM crumb_codes *codes, uint32_t first, uint32_t count,
                                    crumb_short *levels)
{
    const CRUMB_ROM int16_t *codebook = codes->codebook;
    const crumb_short *end = levels + count;
    uint32_t bits = codes->bits, mask = (1u << bits) - 1, bit = first * bits;

    CRUMB_ROLLED
    do {
        uint32_t run = crumb_code_bits(codes->words, bit);
        const crumb_short *stop = end - levels > 4 ? levels + 4 : end;
        CRUMB_ROLLED
        do {
            *levels++ = codebook ? codebook[run & mask] : (int16_t)(run & mask);
            run >>= bits;
        } while (levels != stop);
        bit += 4 * bits;
    } while (levels != end);
}
