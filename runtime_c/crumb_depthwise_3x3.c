#include "crumb_depthwise_3x3.h"

static CRUMB_NOINLINE void unpack_filters(const crumb_depthwise_3x3_layer *layer, uint32_t c,
                                          crumb_dw3_filter *filter, const crumb_dw3_filter *end)
{
    const int16_t *codebook = layer->codes.codebook;
    uint32_t bits = layer->codes.bits, mask = (1u << bits) - 1, bit = 9 * c * bits;

    CRUMB_ROLLED
    do {
        crumb_channel channel = crumb_channel_at(&layer->channels, c++);
        crumb_short *weight = filter->weights;

        filter->bias = channel.bias;
        filter->along = layer->along;
        CRUMB_ROLLED
        do {
            uint32_t run = crumb_code_bits(layer->codes.words, bit), rest = run >> bits;
            int32_t a = (int32_t)(run & mask), b = (int32_t)(rest & mask), d = (int32_t)(rest >> bits & mask);
            if (CRUMB_RARELY(codebook != 0))
                a = codebook[a], b = codebook[b], d = codebook[d];
            weight[0] = (int16_t)(a * channel.scale + channel.offset);
            weight[1] = (int16_t)(b * channel.scale + channel.offset);
            weight[2] = (int16_t)(d * channel.scale + channel.offset);
            weight += 3, bit += 3 * bits;
        } while (weight != filter->weights + 9);
    } while (++filter != end);
}

CRUMB_SHARED void crumb_depthwise_3x3(const crumb_depthwise_3x3_layer *layer, uint8_t *arena)
{
    crumb_dw3_filter *filters = (crumb_dw3_filter *)(arena + layer->scratch);
    crumb_dw3_job job;

    job.filters = filters;
    job.across = layer->across;
    job.length = layer->length;
    job.whole_lines = layer->whole_lines;
    job.line_before = layer->line_before;
    job.line_after = layer->line_after;
    job.recent = (crumb_word *)(filters + layer->batch);
    job.pad_start = layer->pad_start;
    job.out_length = layer->out_length;
    CRUMB_ROLLED
    for (uint32_t c = 0; c < layer->count; c += layer->batch) {
        job.filters_end = filters + (layer->count - c < layer->batch ? layer->count - c : layer->batch);
        job.in = arena + layer->in + c;
        job.out = arena + layer->out + c;
        unpack_filters(layer, c, filters, job.filters_end);
        layer->kernel(&job);
    }
}
