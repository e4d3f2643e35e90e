#include "crumb_depthwise_3x3.h"

/* Writes the weights of the next three codes in `run`, and returns the rest of it. */
CRUMB_INLINE uint32_t unpack_three(crumb_short *weights, uint32_t run, uint32_t bits, const int16_t *codebook,
                                   crumb_channel channel)
{
    uint32_t mask = (1u << bits) - 1, a = run & mask, b = (run >>= bits) & mask, c = (run >>= bits) & mask;

    weights[0] = (int16_t)((codebook ? codebook[a] : (int32_t)a) * channel.scale + channel.offset);
    weights[1] = (int16_t)((codebook ? codebook[b] : (int32_t)b) * channel.scale + channel.offset);
    weights[2] = (int16_t)((codebook ? codebook[c] : (int32_t)c) * channel.scale + channel.offset);
    return run >> bits;
}

CRUMB_INLINE void unpack(const crumb_depthwise_3x3_layer *layer, uint32_t c, crumb_dw3_filter *filter,
                         const crumb_dw3_filter *end, const int16_t *codebook)
{
    const uint32_t *words = layer->codes.words;
    uint32_t bits = layer->codes.bits;

    CRUMB_ROLLED
    do {
        crumb_channel channel = crumb_channel_at(&layer->channels, c);
        uint32_t run = crumb_code_bits(words, 9 * c * bits);

        filter->bias = channel.bias;
        filter->along = layer->along;
        run = unpack_three(filter->weights, run, bits, codebook, channel);
        if (CRUMB_RARELY(bits > 3)) /* nine codes are more than one run holds */
            run = crumb_code_bits(words, (9 * c + 3) * bits);
        run = unpack_three(filter->weights + 3, run, bits, codebook, channel);
        if (CRUMB_RARELY(bits > 5))
            run = crumb_code_bits(words, (9 * c + 6) * bits);
        unpack_three(filter->weights + 6, run, bits, codebook, channel);
        c++;
    } while (++filter != end);
}

CRUMB_SHARED void crumb_unpack_even_3x3(const crumb_depthwise_3x3_layer *layer, uint32_t first,
                                        crumb_dw3_filter *filters, const crumb_dw3_filter *end)
{
    unpack(layer, first, filters, end, 0);
}

CRUMB_SHARED void crumb_unpack_any_3x3(const crumb_depthwise_3x3_layer *layer, uint32_t first,
                                       crumb_dw3_filter *filters, const crumb_dw3_filter *end)
{
    unpack(layer, first, filters, end, layer->codes.codebook);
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
        layer->unpack(layer, c, filters, job.filters_end);
        layer->kernel(&job);
    }
}
