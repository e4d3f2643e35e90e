#include "crumb_mean.h"
#include "crumb_arch.h"

/* Sums `count` words, from 1 to 256 of them, that are `step` bytes apart. */
CRUMB_NOINLINE static crumb_lanes sum_words(const uint8_t *in, uint32_t step, uint32_t count)
{
    crumb_lanes lanes = {0, 0};

    crumb_lanes_add(&lanes, *(const crumb_word *)in);
    CRUMB_ROLLED
    for (count--; count % 4; count--)
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
    CRUMB_ROLLED
    for (; count; count -= 4) {
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
    }
    return lanes;
}

CRUMB_SHARED void crumb_mean(const CRUMB_ROM crumb_mean_layer *layer, uint8_t *arena)
{
    uint32_t channels = layer->channels, left = layer->pixels;
    const uint8_t *in = arena + layer->in;
    crumb_word *sums = (crumb_word *)(arena + layer->sums);
    uint32_t keep = layer->first ? 0 : UINT32_MAX, c;

    do {
        uint32_t count = left < 256 ? left : 256;
        c = 0;
        do {
            crumb_lanes lanes = sum_words(in + c, channels, count);
            sums[c + 0] = (sums[c + 0] & keep) + (uint32_t)crumb_lane(lanes, 0);
            sums[c + 1] = (sums[c + 1] & keep) + (uint32_t)crumb_lane(lanes, 1);
            sums[c + 2] = (sums[c + 2] & keep) + (uint32_t)crumb_lane(lanes, 2);
            sums[c + 3] = (sums[c + 3] & keep) + (uint32_t)crumb_lane(lanes, 3);
        } while ((c += 4) != channels);
        in += count * channels;
        left -= count;
        keep = UINT32_MAX;
    } while (left);

    CRUMB_ROLLED
    for (c = layer->last ? channels : 0; c--;) {
        int32_t sum = ((int32_t)sums[c] - layer->offset) >> layer->drop;
        crumb_store(arena + layer->out, c, layer->out_bits, crumb_rescale(layer->scaling, sum));
    }
}
