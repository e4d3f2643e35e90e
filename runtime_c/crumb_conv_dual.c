#include "crumb_conv_dual.h"

#define SHORTEST_CHUNK 6        /* quads; it is faster to run the lanes apart than in shorter chunks */
#define QUADS_APART 16          /* how far they are then run apart */
#define CARRY_LIMIT (32767 / 7) /* the load whose 3-bit lanes still total 16 bits */
#define GROUP_WORDS (2 * CRUMB_TILE_PIXELS)

static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }
static uint32_t greatest(uint32_t a, uint32_t b) { return a > b ? a : b; }

static uint32_t group_channels(const crumb_conv_dual_layer *layer)
{
    return crumb_has_lanes(layer->bits) ? 4 : 2;
}

/* The bytes of one group's weights for this many quads. */
static uint32_t weight_bytes(const crumb_conv_dual_layer *layer, uint32_t quads)
{
    return quads * crumb_operand_bytes(layer->bits);
}

/* At 3 bits, the kernel takes quads two at a time. The weights of an odd one out are zero. */
static uint32_t kernel_quads(const crumb_conv_dual_layer *layer)
{
    return layer->quads + (layer->bits == 3 ? layer->quads % 2u : 0);
}

static crumb_word *sums_of(const crumb_conv_run *run)
{
    return (crumb_word *)(run->quads + kernel_quads(run->layer));
}

/* Takes the centre from one pixel's inputs, and counts their loads afresh. Returns their sum. */
static uint32_t centre_pixel(const crumb_conv_run *run, unsigned p)
{
    crumb_quad *quad = run->quads, *end = quad + run->layer->quads;
    uint32_t centre = crumb_twice(run->layer->centre), load = 0, sum = 0;

    CRUMB_ROLLED
    do {
        uint32_t first = quad->pair[0][p], second = quad->pair[1][p];
        quad->load[p] = load = crumb_add_distances(crumb_add_distances(load, first, centre), second, centre);
        quad->pair[0][p] = first = crumb_subtract_halves(first, centre);
        quad->pair[1][p] = second = crumb_subtract_halves(second, centre);
        sum = crumb_add_products(crumb_add_products(sum, first, crumb_twice(1)), second, crumb_twice(1));
    } while (++quad != end);
    return sum;
}

/* The end of the longest chunk from `from` whose loads are within the limit. */
static CRUMB_NOINLINE const crumb_quad *end_of_chunk(const crumb_conv_run *run, const crumb_quad *from,
                                                     const crumb_quad *end)
{
    uint32_t limit = run->layer->limit, a = limit, b = limit, c = limit, finest = run->layer->bits - 1u;

    if (from != run->quads)
        a += from[-1].load[0], b += from[-1].load[1], c += from[-1].load[2];
    CRUMB_ROLLED
    for (uint32_t stride = 8 * sizeof *from; stride >= finest * sizeof *from;) {
        const crumb_quad *next = (const crumb_quad *)((const uint8_t *)from + stride);
        if ((uint32_t)((const uint8_t *)end - (const uint8_t *)from) >= stride && next[-1].load[0] <= a &&
            next[-1].load[1] <= b && next[-1].load[2] <= c)
            from = next;
        else
            stride /= 2;
    }
    return CRUMB_SHORTCUTS ? from : run->quads;
}

/* Lists the chunks for the 3-bit kernel to run in one go. Fails if some step is over the limit by itself. */
static int list_chunks(crumb_conv_run *run, const crumb_quad *end)
{
    const crumb_quad *from = run->quads;
    crumb_word *lengths = sums_of(run), *length = lengths;

    CRUMB_ROLLED
    do {
        const crumb_quad *to = end_of_chunk(run, from, end);
        if (to <= from)
            return 0;
        *length++ = (uint32_t)((const uint8_t *)to - (const uint8_t *)from);
        from = to;
    } while (from != end);
    *length = 0;
    run->job.end = (const crumb_quad *)((const uint8_t *)run->quads + lengths[0]);
    run->job.chunks = lengths + 1;
    return 1;
}

/* Runs the job's `count` accumulators a chunk at a time, and totals their lanes. */
static void total_lanes(crumb_conv_run *run, uint32_t count)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    const crumb_quad *end = job->end;
    uint32_t mask = job->mask, low_mask = crumb_low_lane_mask(layer->bits), pending = 0;

    crumb_clear_lanes((crumb_word *)job->out, count, job->start);
    CRUMB_ROLLED
    do {
        if (!pending) {
            job->end = end_of_chunk(run, job->inputs, end);
            if (job->end != end && job->end - job->inputs < SHORTEST_CHUNK) {
                job->end = end - job->inputs > QUADS_APART ? job->inputs + QUADS_APART : end;
                pending = low_mask;
            }
            job->mask = mask ^ pending;
        } else {
            job->mask = pending, pending = 0;
        }
        uint32_t used = weight_bytes(layer, (uint32_t)(job->end - job->inputs));
        job->skip = weight_bytes(layer, kernel_quads(layer)) - used;
        layer->kernel(job);
        crumb_add_lanes((crumb_word *)job->out, count, layer->bits, job->start, job->mask == low_mask);
        if (!pending)
            job->inputs = job->end, job->weights += used / 4;
    } while (job->inputs != end);
    job->inputs = run->quads;
    job->mask = mask;
    job->skip = 0;
}

/* Where the stored sums of some channels are: (sums[channel / step][pixel] >> down) & mask. */
typedef struct {
    const crumb_word *sums;
    uint32_t step, down, mask;
} sum_view;

/* The pixels of a tile, for the output stage. */
typedef struct {
    uint32_t sums[CRUMB_TILE_PIXELS];
    uint32_t first, second, third; /* the first's index in the output, and the others' distances from it */
} tile_pixels;

CRUMB_INLINE uint32_t total_of(const sum_view *view, const crumb_word *sums, const tile_pixels *pixels,
                               unsigned p, crumb_channel channel)
{
    return crumb_channel_total(channel, (uint32_t)((int32_t)sums[p] >> view->down) & view->mask,
                               pixels->sums[p]);
}

/* Writes every `step`-th channel from `c` up to `end`. */
static CRUMB_NOINLINE void write_channels(const crumb_conv_run *run, const tile_pixels *tile,
                                          const sum_view *where, uint32_t c, uint32_t end)
{
    const crumb_conv_dual_layer *layer = run->layer;
    const tile_pixels pixels = *tile;
    const sum_view view = *where;
    const crumb_word *sums = view.sums;
    const uint8_t *residual = run->residual;
    uint8_t *out = run->out;
    uint32_t shift = layer->shift, residual_scale = (uint32_t)layer->residual_scale;

    CRUMB_ROLLED
    for (; c < end; c += view.step, sums += CRUMB_TILE_PIXELS) {
        crumb_channel channel = run->job.channels[c];
        uint32_t a = total_of(&view, sums, &pixels, 0, channel),
                 b = total_of(&view, sums, &pixels, 1, channel),
                 d = total_of(&view, sums, &pixels, 2, channel), at = pixels.first + c;
        if (residual_scale) {
            a += residual_scale * (uint32_t)crumb_load(residual, at, layer->residual_bits);
            b += residual_scale * (uint32_t)crumb_load(residual, at + pixels.second, layer->residual_bits);
            d += residual_scale * (uint32_t)crumb_load(residual, at + pixels.third, layer->residual_bits);
        }
        uint32_t bits = layer->out_bits;
        crumb_store(out, at, bits, (int32_t)a >> shift);
        crumb_store(out, at + pixels.second, bits, (int32_t)b >> shift);
        crumb_store(out, at + pixels.third, bits, (int32_t)d >> shift);
    }
}

/* The general way to compute a tile: a block of channels at a time, through stored sums. */
static CRUMB_NOINLINE void run_through_sums(crumb_conv_run *run, const tile_pixels *pixels, int one_chunk)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    const crumb_word *weights = job->weights;
    uint32_t unit = group_channels(layer), lane_bits = 16u - layer->bits;

    job->mode = CRUMB_TILE_STORE;
    CRUMB_ROLLED
    for (uint32_t c = 0; c < run->channels; c += layer->block) {
        uint32_t end = least(c + layer->block, run->channels),
                 count = (end - c + unit - 1) / unit * GROUP_WORDS;
        crumb_word *sums = sums_of(run);
        sum_view view = {sums, unit / 2, 0, ~0u};

        job->weights = weights + c / unit * weight_bytes(layer, kernel_quads(layer)) / 4;
        job->out = (uint8_t *)sums;
        job->out_end = (uint8_t *)(sums + count);
        if (one_chunk) {
            layer->kernel(job);
            view.mask = unit == 4 ? (1u << lane_bits) - 1 : ~0u;
        } else {
            total_lanes(run, count);
            view.sums += count;
        }
        write_channels(run, pixels, &view, c, end);
        if (unit == 4) {
            view.sums += one_chunk ? 0 : count;
            view.down = one_chunk ? lane_bits : 0;
            view.mask = ~0u;
            write_channels(run, pixels, &view, c + 1, end);
        }
    }
    job->weights = weights;
    job->mode = layer->mode;
}

CRUMB_SHARED void crumb_run_tile(crumb_conv_run *run, uint32_t first, uint32_t count)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_quad *last = run->quads + layer->quads - 1, *end = run->quads + kernel_quads(layer);
    uint32_t load = 0;
    tile_pixels pixels;

    CRUMB_ROLLED
    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
        uint32_t sum = layer->centred ? centre_pixel(run, p) : last->load[p];
        /* A lane moves up with the inputs above the centre and down with the rest: take the greater side. */
        load = greatest(load, (last->load[p] + ((int32_t)sum < 0 ? 0 - sum : sum)) / 2);
        end[-1].load[p] = last->load[p];
        pixels.sums[p] = crumb_window_sum(layer, last, p, sum);
    }
    int one_chunk = layer->limit == CRUMB_NO_LIMIT || (CRUMB_SHORTCUTS && load <= layer->limit);
    if (layer->mode != CRUMB_TILE_STORE && count == CRUMB_TILE_PIXELS &&
        (one_chunk || (layer->bits == 3 && !layer->centre && load <= CARRY_LIMIT && list_chunks(run, end)))) {
        crumb_finish_tile(run, first, pixels.sums[0], pixels.sums[1], pixels.sums[2]);
        run->job.end = end;
        run->job.chunks = 0;
    } else {
        pixels.first = first;
        pixels.second = count > 1 ? layer->shape.out_c : 0;
        pixels.third = count > 2 ? 2u * layer->shape.out_c : 0;
        run_through_sums(run, &pixels, one_chunk);
    }
}

/* Sets up everything but the pass's own channels. */
static void begin(crumb_conv_run *run, const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    crumb_tile_job *job = &run->job;
    int lanes = crumb_has_lanes(layer->bits);

    run->layer = layer;
    run->quads = (crumb_quad *)(arena + layer->scratch);
    run->spare = sums_of(run) + layer->block * (lanes ? 9u : 6u) / 2;
    run->quick = layer->mode == CRUMB_TILE_STORE || layer->centred ? 0
                 : layer->limit == CRUMB_NO_LIMIT                  ? ~0u
                                                                   : CRUMB_SHORTCUTS * (layer->limit + 1u);
    job->inputs = run->quads;
    job->end = run->quads + kernel_quads(layer);
    job->mask = crumb_operand_mask(layer->bits);
    job->start = layer->centre ? layer->limit * ((1u << layer->bits) - 1) : 0;
    job->pitch = layer->shape.out_c;
    job->mode = layer->mode;
    job->skip = 0;
    job->residual_distance = (int32_t)(layer->residual - layer->out);
    job->residual_scale = layer->residual_scale;
    job->chunks = 0;
}

/* Aims the run at one group's outputs from channel `first` on. Returns their number in the layer's tables,
 * where each group's channels are padded to suit the kernel. */
static uint32_t aim(crumb_conv_run *run, uint8_t *arena, uint32_t group, uint32_t first)
{
    const crumb_conv_dual_layer *layer = run->layer;
    uint32_t spare = group_channels(layer) - 1, channel = group * layer->width + first;
    uint32_t stored = group * ((layer->width + spare) & ~spare) + first;

    run->in = arena + layer->in + group * layer->depth;
    run->out = arena + layer->out + channel * layer->out_bits / 8;
    run->residual = arena + layer->residual + channel * layer->residual_bits / 8;
    run->job.channels = layer->channels + stored;
    return stored;
}

CRUMB_SHARED void crumb_conv_dual(const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    crumb_conv_run run;

    begin(&run, layer, arena);
    run.channels = layer->width;
    CRUMB_ROLLED
    for (uint32_t group = 0; group * layer->depth < layer->shape.in_c; group++) {
        uint32_t before = aim(&run, arena, group, 0) / group_channels(layer);
        run.job.weights =
            (const crumb_word *)layer->weights + before * weight_bytes(layer, kernel_quads(layer)) / 4;
        layer->walk(&run);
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
    for (uint32_t i = 4u - layer->repeats; i < 4; i++) {
        CRUMB_ROLLED
        for (uint32_t group = 1; group <= groups; group++) {
            crumb_short *last_quad = operands + 2 * group * inputs - 8;
            last_quad[i % 2 * 4 + i / 2] = last_quad[i % 2 * 4 + i / 2 + 2] = 0;
        }
    }
}

CRUMB_SHARED void crumb_conv_unpacking(const crumb_conv_dual_layer *layer, uint8_t *arena)
{
    crumb_conv_run run;

    begin(&run, layer, arena);
    crumb_word *operands = run.spare;
    run.job.weights = operands;
    run.spare += 2u * layer->block * layer->quads;
    CRUMB_ROLLED
    for (uint32_t group = 0; group * layer->depth < layer->shape.in_c; group++) {
        CRUMB_ROLLED
        for (uint32_t first = 0; first < layer->width; first += layer->block) {
            run.channels = least(layer->block, layer->width - first);
            unpack(&run, aim(&run, arena, group, first), (crumb_short *)operands);
            layer->walk(&run);
        }
    }
}
