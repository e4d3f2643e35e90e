#include "crumb_chunks.h"

#define MOST_CHUNKS 16 /* in a list; the smallest block's sums have room for twice that */

/* Stored sums, of one lane or of whole accumulators: (sums[accumulator][pixel] >> down) & mask. */
typedef struct {
    const crumb_word *sums;
    uint32_t down, mask;
    uint32_t step;                      /* from the channel of one sum to that of the next */
    uint32_t inputs[CRUMB_TILE_PIXELS]; /* the sum of each pixel's inputs */
    uint32_t first, pixels;             /* the number of the tile's first pixel, and how many it has */
} stored_sums;

CRUMB_INLINE uint32_t bytes_between(const crumb_quad *from, const crumb_quad *to)
{
    return (uint32_t)((const uint8_t *)to - (const uint8_t *)from);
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
            (const crumb_quad *)((const uint8_t *)from + crumb_smaller(stride, bytes_between(from, end)));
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

/* The length of a chunk whose lanes are run apart, in two passes. The worst case makes as many passes as the
 * shortest chunks would, if the last of those had to be run apart. */
CRUMB_INLINE uint32_t quads_apart(int is_first)
{
    return CRUMB_SHORTCUTS ? CRUMB_QUADS_APART : CRUMB_SHORTEST_CHUNK * (is_first ? 1u : 2u);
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
                uint32_t most = quads_apart(job->inputs == start);
                job->end = job->inputs + crumb_smaller((uint32_t)(end - job->inputs), most);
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

/* ---- Requantizing in C, for sums that no epilogue takes ---- */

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
        uint32_t end = crumb_smaller(c + layer->block, run->channels);
        uint32_t count = (((end - c - 1) >> (lanes + 1)) + 1) * 2 * CRUMB_TILE_PIXELS;

        job->weights = crumb_weights_after(layer, weights, c >> lanes);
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
    return sum - layer->spare_inputs * (uint32_t)((int32_t)second >> 16);
}

/* Computes the current tile, of `pixels` pixels, whatever its norms. */
CRUMB_INLINE void run_tile(crumb_conv_run *run, uint32_t first, uint32_t pixels, int counts)
{
    const crumb_conv_dual_layer *layer = run->layer;
    crumb_tile_job *job = &run->job;
    crumb_quad *last = (crumb_quad *)job->end - 1, *filled = last - layer->spare_quads;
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
    int may_carry = layer->bits == 3 && layer->short_sums && !layer->centre && norm <= CRUMB_CARRY_LIMIT;
    if (layer->epilogue && (one_chunk || (may_carry && list_chunks(run)))) {
        uint32_t mask = layer->short_sums ? 0xffff : ~0u;
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
            last->norm[p] = stored.inputs[p] & mask;
        crumb_run_kernel(run, first);
        job->chunks = 0;
    } else {
        stored.first = first;
        stored.pixels = pixels;
        run_through_sums(run, &stored, one_chunk);
    }
}

CRUMB_SHARED void crumb_run_each_tile(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm)
{
    crumb_tile_job *job = &run->job;
    const crumb_quad *inputs = job->inputs, *end = job->end;
    int over_limit = !CRUMB_SHORTCUTS || norm > run->layer->limit;
    int counts = run->layer->counting >= (over_limit ? CRUMB_COUNT_OVER_LIMIT : CRUMB_COUNT_ALWAYS);

    job->tiles = 1;
    CRUMB_ROLLED
    for (uint32_t done = 0; done < pixels; done += CRUMB_TILE_PIXELS) {
        run_tile(run, first + done, crumb_smaller(pixels - done, CRUMB_TILE_PIXELS), counts);
        job->inputs = job->end;
        job->end += end - inputs;
    }
    job->inputs = inputs;
    job->end = end;
    job->second = run->pitch;
    job->third = 2 * run->pitch;
}
