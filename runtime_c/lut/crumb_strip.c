#include "crumb_strip.h"

/* Moves the chunk's sums of inputs from their lanes to the strip's. */
CRUMB_INLINE void count_inputs(crumb_strip *strip, int first)
{
    uint32_t *sums = strip->output.input_sums, zero = 0;

    CRUMB_PIN(zero);
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++) {
        uint32_t lanes = strip->pair_sums[pair];
        sums[2 * pair] = (first ? 0 : sums[2 * pair]) + (lanes & 0xffff);
        sums[2 * pair + 1] = (first ? 0 : sums[2 * pair + 1]) + (lanes >> 16);
        strip->pair_sums[pair] = zero;
    }
}

CRUMB_SHARED void crumb_strip_append(crumb_strip *strip, const uint32_t *pixels, uint32_t offset,
                                     uint32_t quads)
{
    uint32_t chunk_quads = strip->layer->chunk_quads;

    do {
        uint32_t taken = crumb_smaller(quads, chunk_quads - strip->quads);
        strip->pack(strip, pixels, offset, taken);
        offset += 4 * taken;
        quads -= taken;
        strip->quads += taken;
        strip->quads_left -= taken;
        if (strip->quads < chunk_quads && strip->quads_left)
            return;

        strip->accumulate(strip);
        if (strip->chunk++ == 0)
            count_inputs(strip, 1);
        else
            count_inputs(strip, 0);
        strip->quads = 0;
    } while (quads);
}

/* Gives each row of the block its factors, corrected for how the method counts. */
static CRUMB_NOINLINE void start_rows(crumb_strip *strip, uint32_t first_channel)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    uint8_t *row = strip->arena + layer->rows;
    uint32_t size = strip->output.wide ? sizeof(crumb_wide_row) : sizeof(crumb_narrow_row);

    strip->output.rows = row;
    CRUMB_ROLLED
    for (uint32_t c = first_channel, end = c + strip->channels; c != end; c++, row += size) {
        crumb_channel channel = crumb_channel_at(&layer->channels, c);
        crumb_factors *factors = (crumb_factors *)row;
        uint32_t scale = (uint32_t)channel.scale;
        factors->scale = scale;
        factors->offset = (uint32_t)channel.offset + scale * (uint32_t)layer->origin;
        factors->bias = (uint32_t)channel.bias - scale * layer->excess;
    }
    strip->output.rows_end = row;
}

/* Computes one block of channels, whose input starts at `in`, for every pixel. */
static CRUMB_NOINLINE void run_block(crumb_strip *strip, uint32_t first_channel, uint32_t in)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    const CRUMB_ROM uint8_t *weights = strip->weights;
    uint32_t left = (uint32_t)shape->out_h * shape->out_w, count = (left - 1) % CRUMB_STRIP_PIXELS + 1;
    uint32_t out_size = layer->out_bits / 8u, residual_size = layer->residual_bits / 8u;
    uint8_t *out = strip->arena + layer->out + first_channel * out_size;

    strip->output.residual = strip->arena + layer->residual + first_channel * residual_size;
    strip->next.top = -shape->pad_top;
    strip->next.left = -shape->pad_left;
    strip->next.at = in - ((uint32_t)shape->pad_top * shape->in_w + shape->pad_left) * shape->in_c;
    start_rows(strip, first_channel);
    for (;; count = CRUMB_STRIP_PIXELS) {
        strip->weights = weights;
        strip->chunk = 0;
        strip->quads_left = layer->quads;
        layer->im2col(strip, count);
        if (layer->epilogue && (count == CRUMB_STRIP_PIXELS || !residual_size))
            layer->epilogue(&strip->output, out);
        else
            crumb_strip_epilogue_any(&strip->output, out, count);
        if ((left -= count) == 0)
            return;
        out += count * shape->out_c * out_size;
        strip->output.residual += count * shape->out_c * residual_size;
    }
}

CRUMB_SHARED void crumb_strip_run(crumb_strip *strip)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    uint32_t in = layer->in;

    strip->weights = layer->weights;
    strip->quads = 0;
    strip->output.pitch = layer->shape.out_c;
    strip->output.shift = layer->shift;
    strip->output.residual_scale = (uint32_t)layer->residual_scale;
    strip->output.out_bits = layer->out_bits;
    strip->output.residual_bits = layer->residual_bits;
    crumb_fill_words(strip->pair_sums, CRUMB_STRIP_PAIRS, 0);
    crumb_fill_words((crumb_word *)(strip->arena + layer->spare), layer->depth / 4u, layer->in_zero);

    for (uint32_t first = 0; first < layer->shape.out_c; first += layer->block_channels) {
        strip->channels = crumb_smaller(layer->block_channels, layer->shape.out_c - first);
        run_block(strip, first, in);
        if (layer->depth < layer->shape.in_c)
            in += layer->depth;
    }
}
