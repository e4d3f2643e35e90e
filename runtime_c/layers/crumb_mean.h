/* The mean of each channel over a whole 8-bit image, whose channels are a multiple of four:
 *
 *     saturate(rescale((sum(x) - offset) >> drop))
 *
 * An image may arrive in bands. Each call but the last then leaves its sums for the next. */
#ifndef CRUMB_MEAN_H
#define CRUMB_MEAN_H

#include "crumb_base.h"

typedef struct {
    crumb_scaling scaling;
    int32_t offset;
    uint32_t in, out, sums, pixels, channels; /* `sums` has a word for each channel */
    uint8_t drop, out_bits, first, last;
} crumb_mean_layer;

void crumb_mean(const CRUMB_ROM crumb_mean_layer *layer, uint8_t *arena);

/* The sums of the four bytes of up to 256 words. The odd bytes have 16-bit lanes of their own; taking them
 * from the sum of the whole words leaves the even ones. */
typedef struct {
    uint32_t all, odd;
} crumb_lanes;

CRUMB_INLINE void crumb_lanes_add(crumb_lanes *lanes, uint32_t word)
{
    lanes->all += word;
    lanes->odd += word >> 8 & 0x00FF00FFu;
}

CRUMB_INLINE int32_t crumb_lane(crumb_lanes lanes, unsigned byte)
{
    uint32_t pair = byte % 2 ? lanes.odd : lanes.all - (lanes.odd << 8);
    return (int32_t)(byte < 2 ? pair & 0xFFFFu : pair >> 16);
}

#endif
