#include "crumb_mean.h"

/* Sums `count` words, from 1 to 256 of them, that are `step` bytes apart. */
CRUMB_INLINE crumb_lanes sum_words(const uint8_t *in, uint32_t step, uint32_t count)
{
    crumb_lanes lanes = {0, 0};

    crumb_lanes_add(&lanes, *(const crumb_word *)in);
    for (count--; count % 4; count--)
        crumb_lanes_add(&lanes, *(const crumb_word *)(in += step));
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
    uint32_t channels = layer->channels;
    crumb_word *sums = (crumb_word *)(arena + layer->sums);

    if (layer->first)
        for (uint32_t c = 0; c < channels; c++)
            sums[c] = (uint32_t)-layer->offset;

    for (uint32_t done = 0; done < layer->pixels; done += 256) {
        const uint8_t *in = arena + layer->in + done * channels;
        uint32_t count = layer->pixels - done < 256 ? layer->pixels - done : 256;
        for (uint32_t c = 0; c < channels; c += 4) {
            crumb_lanes lanes = sum_words(in + c, channels, count);
            sums[c + 0] += (uint32_t)crumb_lane(lanes, 0);
            sums[c + 1] += (uint32_t)crumb_lane(lanes, 1);
            sums[c + 2] += (uint32_t)crumb_lane(lanes, 2);
            sums[c + 3] += (uint32_t)crumb_lane(lanes, 3);
        }
    }

    if (layer->last)
        for (uint32_t c = 0; c < channels; c++)
            crumb_store(arena + layer->out, c, layer->out_bits,
                        crumb_rescale(layer->scaling, (int32_t)sums[c] >> layer->drop));
}
