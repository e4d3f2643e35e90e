#include "crumb_conv_dual.h"
#include "crumb_chunks.h"

CRUMB_SHARED void crumb_run_tiles(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm)
{
    uint32_t tiles = pixels * 0xaaabu >> 17; /* pixels / 3 */

    if (norm >= run->quick || tiles * CRUMB_TILE_PIXELS != pixels) {
        crumb_run_each_tile(run, first, pixels, norm);
    } else {
        run->job.tiles = tiles;
        crumb_run_kernel(run, first);
    }
}

/* The layer's records, from flash or expanded into the scratch. */
CRUMB_INLINE const crumb_channel *channels_of(const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    const int16_t *fields = layer->channels, *end = fields + 3 * layer->short_channels;
    crumb_channel *expanded = (crumb_channel *)(arena + layer->scratch);
    int32_t unit = (int32_t)1 << layer->bias_shift;

    if (!layer->short_channels)
        return layer->channels;
    CRUMB_ROLLED
    for (crumb_channel *channel = expanded; fields != end; fields += 3, channel++) {
        int16_t scale = fields[0], offset = fields[1], bias = fields[2];
        channel->scale = scale, channel->offset = offset, channel->bias = bias * unit;
    }
    return expanded;
}

/* Prepares a pass over one group's outputs from channel `first` on. Returns the number of its first
 * accumulator in the layer's tables, where each group's channels are padded to suit the kernel. */
static CRUMB_COLD uint32_t begin_pass(crumb_conv_run *run, uint8_t *arena, uint32_t group, uint32_t first)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    crumb_word *scratch = (crumb_word *)(arena + layer->scratch);
    uint32_t lanes = (uint32_t)crumb_has_lanes(layer->bits), spare = 2 * lanes + 1;
    uint32_t channel = group * layer->width + first,
             stored = group * ((layer->width + spare) & ~spare) + first;
    uint32_t most = layer->bits == 16 ? layer->block : layer->width;
    uint32_t out = layer->out + channel * layer->out_bits / 8;

    run->in = arena + layer->in + group * layer->depth;
    run->out = arena + out;
    run->channels = crumb_smaller(layer->width - first, most);
    run->channel_bytes = run->channels * layer->out_bits / 8;
    run->quick = layer->limit == CRUMB_NO_LIMIT ? ~0u : CRUMB_SHORTCUTS * (layer->limit + 1u);
    if (!layer->epilogue || layer->counting == CRUMB_COUNT_ALWAYS || layer->spare_quads)
        run->quick = 0;
    run->sums = scratch + layer->sums_at;
    run->quads = (crumb_quad *)(scratch + layer->quads_at);
    run->spare = scratch + layer->im2col_at;
    job->inputs = run->quads;
    job->end = run->quads + layer->quads;
    job->mask = crumb_operand_mask(layer->bits);
    job->second = run->pitch = layer->shape.out_c * (layer->out_bits / 8u);
    job->third = 2 * job->second;
    job->channels = channels_of(layer, arena) + stored;
    job->skip = job->store = 0;
    job->start = layer->centre ? layer->limit * ((1u << layer->bits) - 1) : 0;
    job->shift = layer->shift;
    job->residual_distance = (int32_t)(layer->residual + channel * layer->residual_bits / 8 - out);
    job->residual_scale = layer->residual_scale;
    job->chunks = 0;
    job->epilogue = layer->epilogue;
    return stored >> lanes;
}

CRUMB_SHARED void crumb_conv_dual(const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    crumb_conv_run run;

    run.layer = layer;
    CRUMB_ROLLED
    for (uint32_t group = 0; group * layer->depth < layer->shape.in_c; group++) {
        run.job.weights = crumb_weights_after(layer, layer->weights, begin_pass(&run, arena, group, 0));
        layer->im2col(&run);
    }
}

/* Unpacks the operands of the run's channels, the first of which is number `first` in the tables. */
static void unpack(const crumb_conv_run *run, uint32_t first, crumb_short *operands)
{
    const crumb_conv_dual_layer *layer = run->layer;
    uint32_t inputs = 4u * layer->quads, groups = (run->channels + 1) / 2;

    crumb_widen_codes(layer->weights, first * inputs, 2 * groups * inputs, operands);
    /* A codebook may have no zero for the inputs that only fill the last quad. */
    CRUMB_ROLLED
    for (uint32_t i = 4u - layer->spare_inputs; i < 4; i++) {
        CRUMB_ROLLED
        for (uint32_t group = 0; group < groups; group++) {
            crumb_short *last_quad = operands + 2 * (group + 1) * inputs - 8;
            last_quad[i % 2 * 4 + i / 2] = last_quad[i % 2 * 4 + i / 2 + 2] = 0;
        }
    }
}

CRUMB_SHARED void crumb_conv_unpacking(const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    crumb_conv_run run;

    run.layer = layer;
    CRUMB_ROLLED
    for (uint32_t group = 0; group * layer->depth < layer->shape.in_c; group++) {
        CRUMB_ROLLED
        for (uint32_t first = 0; first < layer->width; first += layer->block) {
            uint32_t stored = begin_pass(&run, arena, group, first);
            crumb_word *operands = (crumb_word *)(arena + layer->scratch) + layer->unpacked_at;

            run.job.weights = operands;
            unpack(&run, stored, (crumb_short *)operands);
            layer->im2col(&run);
        }
    }
}
