#include "crumb_conv_dual.h"

#define MOST_CHUNKS 16          /* in a list; the smallest block's sums have room for twice that */

/* Stored sums, of one lane or of whole accumulators: (sums[accumulator][pixel] >> down) & mask. */
typedef struct {
    const crumb_word *sums;
    uint32_t down, mask;
    uint32_t step;                      /* between their channels */
    uint32_t inputs[CRUMB_TILE_PIXELS]; /* each pixel's sum of them */
    uint32_t first, pixels;             /* the first one's number, and how many there are */
} stored_sums;

CRUMB_INLINE uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

CRUMB_INLINE uint32_t bytes_between(const crumb_quad *from, const crumb_quad *to)
{
    return (uint32_t)((const uint8_t *)to - (const uint8_t *)from);
}

/* The weights that follow those of this many accumulators. */
CRUMB_INLINE const crumb_word *weights_after(const crumb_conv_dual_layer *layer, const crumb_word *weights,
                                             uint32_t accumulators)
{
    return weights + accumulators * layer->quads * layer->quad_bytes / 8;
}

/* ---- Chunks ---- */

CRUMB_INLINE int fits(const crumb_quad *end, const uint32_t most[CRUMB_TILE_PIXELS])
{
    uint32_t a = end[-1].norm[0], b = end[-1].norm[1], c = end[-1].norm[2];

    CRUMB_LOADED(a, b, c);
    return CRUMB_SHORTCUTS && a <= most[0] && b <= most[1] && c <= most[2];
}

/* The end of the longest chunk from `from` whose norms are within the limit. `start` is the tile's first
 * quad. */
static CRUMB_NOINLINE const crumb_quad *end_of_chunk(const crumb_conv_dual_layer *layer,
                                                     const crumb_quad *start, const crumb_quad *from,
                                                     const crumb_quad *end)
{
    uint32_t limit = layer->limit, most[CRUMB_TILE_PIXELS] = {limit, limit, limit};
    uint32_t finest = layer->step * (uint32_t)sizeof *from, stride = 16 * sizeof *from;

    if (from != start)
        most[0] += from[-1].norm[0], most[1] += from[-1].norm[1], most[2] += from[-1].norm[2];
    if (fits(end, most))
        return end;
    /* Long strides while they fit, and then each shorter one once. */
    CRUMB_ROLLED
    do {
        const crumb_quad *next =
            (const crumb_quad *)((const uint8_t *)from + least(stride, bytes_between(from, end)));
        if (fits(next, most)) {
            from = next;
            if (stride == 16 * sizeof *from)
                continue;
        }
        stride /= 2;
    } while (stride >= finest);
    return from;
}

/* Lists the chunks for the 3-bit kernel to run in one go. Fails if they are many, or some step is over the
 * limit. */
static int list_chunks(crumb_conv_run *run)
{
    const crumb_quad *from = run->job.inputs;
    crumb_word *length = run->sums;

    CRUMB_ROLLED
    do {
        const crumb_quad *to = end_of_chunk(run->layer, run->job.inputs, from, run->job.end);
        if (to == from || length == run->sums + MOST_CHUNKS)
            return 0;
        *length++ = bytes_between(from, to);
        from = to;
    } while (from != run->job.end);
    *length = 0;
    run->job.chunks = run->sums;
    return 1;
}

/* Runs the job's `count` accumulators a chunk at a time, and totals their lanes after them. */
static CRUMB_COLD void total_lanes(crumb_conv_run *run, uint32_t count)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    const crumb_quad *start = job->inputs, *end = job->end;
    uint32_t mask = job->mask, skip = job->skip, low_mask = 0;

    crumb_clear_lanes(run->sums, count, job->start);
    CRUMB_ROLLED
    do {
        if (low_mask) {
            job->mask = low_mask, low_mask = 0;
        } else {
            job->end = end_of_chunk(layer, start, job->inputs, end);
            if (job->end != end && job->end - job->inputs < CRUMB_SHORTEST_CHUNK) {
                job->end = job->inputs + least((uint32_t)(end - job->inputs), CRUMB_QUADS_APART);
                low_mask = crumb_low_lane_mask(layer->bits);
            }
            job->mask = mask ^ low_mask;
        }
        uint32_t used = (uint32_t)(job->end - job->inputs) * layer->quad_bytes;
        job->skip = (uint32_t)layer->quads * layer->quad_bytes - used;
        layer->kernel(job);
        crumb_add_lanes(run->sums, count, layer->bits, job->start,
                        job->mask == crumb_low_lane_mask(layer->bits));
        if (!low_mask)
            job->inputs = job->end, job->weights += used / 4;
    } while (job->inputs != end);
    job->inputs = start;
    job->mask = mask;
    job->skip = skip;
}

/* ---- The output stage, for what the kernels cannot requantize ---- */

/* Writes one pixel's every `step`-th channel from `c` up to `end`. */
static CRUMB_NOINLINE void write_channels(const crumb_conv_run *run, const stored_sums *stored, uint32_t p,
                                          uint32_t c, uint32_t end)
{
    const crumb_conv_dual_layer *layer = run->layer;
    const crumb_channel *channels = run->job.channels;
    const crumb_word *sums = stored->sums + p;
    uint32_t pixel = (stored->first + p) * layer->shape.out_c, step = stored->step,
             inputs = stored->inputs[p];
    uint32_t down = stored->down, mask = stored->mask, shift = layer->shift;
    uint8_t *out = run->out + pixel * layer->out_bits / 8;

    if (layer->out_bits == 8 && !layer->residual_scale) {
        CRUMB_ROLLED
        for (; c < end; c += step, sums += CRUMB_TILE_PIXELS) {
            uint32_t total =
                crumb_channel_total(channels[c], (uint32_t)((int32_t)*sums >> down) & mask, inputs);
            out[c] = (uint8_t)crumb_saturate_8((int32_t)total >> shift);
        }
    }
    CRUMB_ROLLED
    for (; c < end; c += step, sums += CRUMB_TILE_PIXELS) {
        uint32_t total = crumb_channel_total(channels[c], (uint32_t)((int32_t)*sums >> down) & mask, inputs);
        if (CRUMB_RARELY(layer->residual_scale != 0))
            total +=
                (uint32_t)layer->residual_scale *
                (uint32_t)crumb_load(run->out + run->job.residual_distance, pixel + c, layer->residual_bits);
        crumb_store(out, c, layer->out_bits, (int32_t)total >> shift);
    }
}

/* Computes the tile a block of channels at a time, through stored sums. */
static CRUMB_COLD void run_through_sums(crumb_conv_run *run, stored_sums *stored, int one_chunk)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    const crumb_word *weights = job->weights;
    uint32_t lanes = (uint32_t)crumb_has_lanes(layer->bits);

    stored->step = lanes + 1;
    job->store = 1;
    CRUMB_ROLLED
    for (uint32_t c = 0; c < run->channels; c += layer->block) {
        uint32_t end = least(c + layer->block, run->channels);
        uint32_t count = (((end - c - 1) >> (lanes + 1)) + 1) * 2 * CRUMB_TILE_PIXELS;

        job->weights = weights_after(layer, weights, c >> lanes);
        job->out = (uint8_t *)run->sums;
        job->out_end = (uint8_t *)(run->sums + count);
        if (one_chunk)
            layer->kernel(job);
        else
            total_lanes(run, count);
        CRUMB_ROLLED
        for (uint32_t high = 0; high <= lanes; high++) {
            stored->sums = run->sums + (one_chunk ? 0 : count << high);
            stored->down = one_chunk && high ? 16u - layer->bits : 0;
            stored->mask = one_chunk && high < lanes ? 0xffffu >> layer->bits : ~0u;
            for (uint32_t p = 0; p < stored->pixels; p++)
                write_channels(run, stored, p, c + high, end);
        }
    }
    job->weights = weights;
    job->store = 0;
}

/* ---- Tiles ---- */

/* Takes the centre from one pixel's inputs, and counts their norms afresh. Returns their sum. */
CRUMB_INLINE uint32_t centre_pixel(const crumb_conv_dual_layer *layer, crumb_quad *quad,
                                   const crumb_quad *last, unsigned p)
{
    uint32_t centre = crumb_twice(layer->centre), norm = 0, sum = 0, second;

    CRUMB_ROLLED
    do {
        uint32_t first = quad->pair[0][p];
        second = quad->pair[1][p];
        quad->norm[p] = norm = crumb_add_distances(crumb_add_distances(norm, first, centre), second, centre);
        quad->pair[0][p] = first = crumb_subtract_halves(first, centre);
        quad->pair[1][p] = second = crumb_subtract_halves(second, centre);
        sum = crumb_add_products(crumb_add_products(sum, first, crumb_twice(1)), second, crumb_twice(1));
    } while (quad++ != last);
    return sum - layer->repeats * (uint32_t)((int32_t)second >> 16);
}

CRUMB_INLINE void run_kernel(crumb_conv_run *run, uint32_t first)
{
    run->job.out = run->out + first * run->pitch;
    run->job.out_end = run->job.out + run->channel_bytes;
    run->layer->kernel(&run->job);
}

/* Computes the current tile, of `pixels` pixels, whatever its norms. */
CRUMB_INLINE void run_tile(crumb_conv_run *run, uint32_t first, uint32_t pixels, int counts)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    crumb_quad *last = (crumb_quad *)job->end - 1, *filled = last - layer->unfilled;
    uint32_t norm = 0;
    stored_sums stored;

    CRUMB_ROLLED
    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
        uint32_t sum = filled->norm[p], side = sum;
        if (counts) {
            sum = centre_pixel(layer, (crumb_quad *)job->inputs, filled, p);
            /* A lane rises with inputs above the centre and falls with the rest: this is the greater. */
            side = (filled->norm[p] + ((int32_t)sum < 0 ? 0 - sum : sum) + 1) / 2;
        }
        last->norm[p] = filled->norm[p];
        stored.inputs[p] = sum;
        norm = p < pixels && side > norm ? side : norm;
    }
    job->second = pixels > 1 ? run->pitch : 0;
    job->third = pixels > 2 ? 2 * run->pitch : 0;

    int one_chunk = layer->limit == CRUMB_NO_LIMIT || (CRUMB_SHORTCUTS && norm <= layer->limit);
    int may_carry = layer->bits == 3 && layer->packed && !layer->centre && norm <= CRUMB_CARRY_LIMIT;
    if (layer->epilogue && (one_chunk || (may_carry && list_chunks(run)))) {
        uint32_t mask = layer->packed ? 0xffff : ~0u;
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
            last->norm[p] = stored.inputs[p] & mask;
        run_kernel(run, first);
        job->chunks = 0;
    } else {
        stored.first = first;
        stored.pixels = pixels;
        run_through_sums(run, &stored, one_chunk);
    }
}

static CRUMB_NOINLINE void run_each_tile(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm)
{
    crumb_tile_job *job = &run->job;
    const crumb_quad *inputs = job->inputs, *end = job->end;
    int over_limit = !CRUMB_SHORTCUTS || norm > run->layer->limit;
    int counts = run->layer->counting >= (over_limit ? CRUMB_COUNT_OVER_LIMIT : CRUMB_COUNT_ALWAYS);

    job->tiles = 1;
    CRUMB_ROLLED
    for (uint32_t done = 0; done < pixels; done += CRUMB_TILE_PIXELS) {
        run_tile(run, first + done, least(pixels - done, CRUMB_TILE_PIXELS), counts);
        job->inputs = job->end;
        job->end += end - inputs;
    }
    job->inputs = inputs;
    job->end = end;
    job->second = run->pitch;
    job->third = 2 * run->pitch;
}

CRUMB_SHARED void crumb_run_tiles(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm)
{
    uint32_t tiles = pixels * 0xaaabu >> 17; /* a third */

    if (norm >= run->quick || tiles * CRUMB_TILE_PIXELS != pixels) {
        run_each_tile(run, first, pixels, norm);
    } else {
        run->job.tiles = tiles;
        run_kernel(run, first);
    }
}

/* ---- Passes ---- */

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
    uint32_t lanes = (uint32_t)crumb_has_lanes(layer->bits), spare = 2 * lanes + 1;
    uint32_t channel = group * layer->width + first,
             stored = group * ((layer->width + spare) & ~spare) + first;
    uint32_t most = layer->bits == 16 ? layer->block : layer->width;
    uint32_t out = layer->out + channel * layer->out_bits / 8;

    run->in = arena + layer->in + group * layer->depth;
    run->out = arena + out;
    run->channels = least(layer->width - first, most);
    run->channel_bytes = run->channels * layer->out_bits / 8;
    run->quick = layer->limit == CRUMB_NO_LIMIT ? ~0u : CRUMB_SHORTCUTS * (layer->limit + 1u);
    if (!layer->epilogue || layer->counting == CRUMB_COUNT_ALWAYS || layer->unfilled)
        run->quick = 0;
    run->sums = (crumb_word *)(arena + layer->scratch) + 2 * layer->short_channels;
    run->quads = (crumb_quad *)(run->sums + layer->block * (6 + 3 * lanes) / 2);
    run->spare = (crumb_word *)(run->quads + layer->room);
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
        run.job.weights = weights_after(layer, layer->weights, begin_pass(&run, arena, group, 0));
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
    for (uint32_t i = 4u - layer->repeats; i < 4; i++) {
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

            run.job.weights = run.spare;
            unpack(&run, stored, (crumb_short *)run.spare);
            run.spare += 2u * layer->block * layer->quads;
            layer->im2col(&run);
        }
    }
}
