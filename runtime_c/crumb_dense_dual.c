#include "crumb_dense_dual.h"

#define SHORTEST_CHUNK 3 /* quads; it is faster to run the lanes apart than in shorter chunks */
#define QUADS_APART 16   /* how far they are then run apart */

typedef struct {
    crumb_row_job job;
    const crumb_dense_dual_layer *layer;
    const crumb_word *in;
    uint32_t quads;     /* of the input that can matter */
    uint32_t last_mask; /* the bytes of the last of them that are inputs */
    uint32_t sum;       /* of the inputs so far, less their centre */
} dense_run;

/* Widens as many of the quads from `first` as make one chunk, at most `count`, and aims the job at them.
 * Returns how many that is. The job's start covers all that inputs below the centre can take from a lane. */
static CRUMB_NOINLINE uint32_t widen(dense_run *run, uint32_t first, uint32_t count, uint32_t limit,
                                     uint32_t *sum)
{
    const crumb_dense_dual_layer *layer = run->layer;
    const crumb_word *in = run->in + first, *end = in + count, *last = run->in + run->quads - 1;
    crumb_word *pairs = (crumb_word *)run->job.inputs;
    uint32_t centre = layer->centre * 0x01010101u, halves = crumb_even_bytes(centre), load = 0, total = 0;

    CRUMB_ROLLED
    do {
        uint32_t word = *in;
        if (CRUMB_RARELY(in == last))
            word = (word & run->last_mask) | (centre & ~run->last_mask);
        uint32_t more = crumb_add_distances(load, word, centre);
        if (CRUMB_RARELY(more > limit))
            break;
        load = more;
        total = crumb_add_distances(total, word, 0);
        *pairs++ = crumb_subtract_halves(crumb_even_bytes(word), halves);
        *pairs++ = crumb_subtract_halves(crumb_odd_bytes(word), halves);
    } while (++in != end);
    count -= (uint32_t)(end - in);
    *sum = total - 4 * count * layer->centre;
    run->job.end = pairs;
    run->job.start = (load - *sum) / 2 * ((1u << layer->bits) - 1);
    return count;
}

/* Runs a block's accumulators over the whole input. Returns whether the result is in their totals. */
static int accumulate(dense_run *run)
{
    const crumb_dense_dual_layer *layer = run->layer;
    crumb_row_job *job = &run->job;
    uint32_t bits = layer->bits, count = (uint32_t)(job->accumulators_end - job->accumulators);
    uint32_t quad_bytes = 2 * crumb_operand_bytes(bits), low_mask = crumb_low_lane_mask(bits), first = 0;
    int lanes = crumb_has_lanes(bits);

    run->sum = 0;
    CRUMB_ROLLED
    do {
        uint32_t left = run->quads - first, most = left < layer->capacity ? left : layer->capacity, sum;
        uint32_t quads = widen(run, first, most, lanes ? crumb_lane_limit(bits) : ~0u, &sum);
        int apart = lanes && (!CRUMB_SHORTCUTS || (quads < most && quads < SHORTEST_CHUNK));

        if (apart)
            quads = widen(run, first, most < QUADS_APART ? most : QUADS_APART, ~0u, &sum);
        run->sum += sum;
        job->skip = ((layer->inputs + 3u) / 4 - quads) * quad_bytes;
        job->mask = crumb_operand_mask(bits) ^ (apart ? low_mask : 0);
        job->start = apart ? 0 : job->start;
        layer->kernel(job);
        if (quads == run->quads && !apart && (layer->quick || !lanes))
            return 0;
        if (!first)
            crumb_clear_lanes(job->accumulators, count, 0);
        crumb_add_lanes(job->accumulators, count, bits, job->start, !lanes);
        if (apart) {
            job->mask = low_mask;
            layer->kernel(job);
            crumb_add_lanes(job->accumulators, count, bits, 0, 1);
        }
        job->weights += quads * quad_bytes / 4;
        first += quads;
    } while (first != run->quads);
    return 1;
}

/* One accumulator's two channels. One SMLAD takes a lane times the scale plus the inputs' sum times the
 * offset. */
CRUMB_INLINE void write_two(uint8_t *out, uint32_t lanes, const crumb_word *record, uint32_t lane_bits,
                            uint32_t sum, int16_t bias_unit, uint32_t shift)
{
    uint32_t first = record[0], second = record[1], biases = record[2];

    CRUMB_LOADED(first, second, biases);
    first = crumb_add_products((uint32_t)((int16_t)biases * bias_unit),
                               (lanes & ((1u << lane_bits) - 1)) | sum, first);
    second = crumb_add_products((uint32_t)(((int32_t)biases >> 16) * bias_unit),
                                (uint16_t)((int32_t)lanes >> lane_bits) | sum, second);
    out[0] = (uint8_t)crumb_saturate_8((int32_t)first >> shift);
    out[1] = (uint8_t)crumb_saturate_8((int32_t)second >> shift);
}

static CRUMB_NOINLINE void write_quickly(const dense_run *run, uint8_t *out, uint32_t first, uint32_t count)
{
    const crumb_dense_dual_layer *layer = run->layer;
    const crumb_word *lanes = run->job.accumulators, *record = layer->records + first / 2 * 3;
    uint32_t sum = run->sum << 16, shift = layer->shift;
    int16_t bias_unit = (int16_t)(1 << layer->bias_shift);
    uint32_t lane_bits = 16u - layer->bits;
    const uint8_t *end = out + count;

    CRUMB_ROLLED
    do {
        write_two(out, lanes[0], record, lane_bits, sum, bias_unit, shift);
        write_two(out + 2, lanes[1], record + 3, lane_bits, sum, bias_unit, shift);
        out += 4, lanes += 2, record += 6;
    } while (out != end);
}

CRUMB_INLINE uint32_t total_of(const crumb_short *record, unsigned odd, uint32_t products, uint32_t sum,
                               uint32_t bias_shift)
{
    return (uint32_t)record[2 * odd] * products + (uint32_t)record[2 * odd + 1] * sum +
           ((uint32_t)record[4 + odd] << bias_shift);
}

/* Writes channels from `c` up to `end`. Each two's sums of products are `apart` words apart. */
static CRUMB_NOINLINE void write_channels(const dense_run *run, uint8_t *arena, const crumb_word *products,
                                          uint32_t apart, uint32_t c, uint32_t end)
{
    const crumb_dense_dual_layer *layer = run->layer;
    uint32_t sum = run->sum, bias_shift = layer->bias_shift, shift = layer->shift, step = apart == 1 ? 2 : 1;
    const crumb_short *record = (const crumb_short *)(layer->records + c / 2 * layer->record_words);
    uint8_t *out = arena + layer->out;

    CRUMB_ROLLED
    for (; c < end; c += 2, products += step, record += 6) {
        uint32_t first = total_of(record, 0, products[0], sum, bias_shift);
        uint32_t second = total_of(record, 1, products[apart], sum, bias_shift), next = c + (c + 1 < end);

        if (layer->record_words == 4)
            first += (uint16_t)record[6], second += (uint16_t)record[7], record += 2;
        if (CRUMB_RARELY(layer->residual_scale != 0)) {
            const uint8_t *residual = arena + layer->residual;
            first +=
                (uint32_t)layer->residual_scale * (uint32_t)crumb_load(residual, c, layer->residual_bits);
            second +=
                (uint32_t)layer->residual_scale * (uint32_t)crumb_load(residual, next, layer->residual_bits);
        }
        /* In this order, a channel past the end is written over by the last. */
        uint32_t bits = layer->out_bits;
        crumb_store(out, next, bits, (int32_t)second >> shift);
        crumb_store(out, c, bits, (int32_t)first >> shift);
    }
}

CRUMB_SHARED void crumb_dense_dual(const crumb_dense_dual_layer *layer, uint8_t *arena)
{
    uint32_t lanes = (uint32_t)crumb_has_lanes(layer->bits), quads = (layer->inputs + 3u) / 4;
    dense_run run;

    run.layer = layer;
    run.in = (const crumb_word *)(arena + layer->in);
    run.quads = quads;
    run.last_mask = ~0u >> (0u - layer->inputs) % 4 * 8;
    run.job.accumulators = (crumb_word *)(arena + layer->scratch);
    run.job.inputs = run.job.accumulators + 3 * (layer->block >> lanes);
    /* Zeros at the end add nothing, and the compiler puts the inputs that are most often zero there. */
    while (CRUMB_SHORTCUTS && !layer->centre && run.quads > 1 && !run.in[run.quads - 1])
        run.quads--, run.last_mask = ~0u;

    CRUMB_ROLLED
    for (uint32_t c = 0; c < layer->outputs; c += layer->block) {
        uint32_t channels = layer->outputs - c < layer->block ? layer->outputs - c : layer->block;
        uint32_t count = (channels + (4u << lanes) - 1) >> (lanes + 2) << 2;

        run.job.weights = layer->weights + (c >> lanes) * quads * crumb_operand_bytes(layer->bits) / 8;
        run.job.accumulators_end = run.job.accumulators + count;
        int totalled = accumulate(&run);
        if (lanes && !totalled)
            write_quickly(&run, arena + layer->out + c, c, channels);
        else
            write_channels(&run, arena, run.job.accumulators + (totalled ? count : 0), lanes ? count : 1, c,
                           c + channels);
    }
}
