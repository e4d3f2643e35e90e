#include "crumb_lanes.h"

CRUMB_SHARED void crumb_add_lanes(crumb_word *accumulators, uint32_t count, uint32_t bits, uint32_t start,
                                  int low_only)
{
    crumb_word *low = accumulators + count, *high = low + count;
    const crumb_word *end = low;
    uint32_t lane_bits = 16 - bits, low_mask = low_only ? ~0u : (1u << lane_bits) - 1;

    CRUMB_ROLLED
    do {
        uint32_t both = *accumulators++, low_total = *low, high_total = *high;
        *low++ = low_total + (both & low_mask) - start;
        *high++ = high_total + (uint32_t)((int32_t)(both & ~low_mask) >> lane_bits);
    } while (accumulators != end);
}

CRUMB_SHARED void crumb_clear_lanes(crumb_word *accumulators, uint32_t count, uint32_t low)
{
    crumb_word *total = accumulators + count, *end = total + count;

    CRUMB_ROLLED
    do {
        total[count] = 0;
        *total++ = low;
        CRUMB_PIN(total);
    } while (total != end);
}
