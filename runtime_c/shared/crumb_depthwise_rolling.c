#include "crumb_depthwise_rolling.h"
#include "crumb_pairs.h"

enum { ROWS = 3, TAPS = 3 };

#if !defined(CRUMB_THUMB1) && !defined(CRUMB_THUMB2)
/* One channel's weights, and the column of inputs that was loaded last. Sums wrap. */
typedef struct {
    uint32_t weights[ROWS][TAPS], column[ROWS], rows;
} filter;

CRUMB_INLINE void load_column(filter *f, uintptr_t *in, uint32_t along, uint32_t across)
{
    CRUMB_UNROLLED
    for (uint32_t row = 0; row < ROWS; row++)
        f->column[row] = row < f->rows ? *(const uint8_t *)(*in + row * across) : 0;
    *in += along;
    CRUMB_PIN(*in);
}

CRUMB_INLINE uint32_t add_tap(uint32_t sum, const filter *f, uint32_t tap)
{
    return sum + f->column[0] * f->weights[0][tap] + f->column[1] * f->weights[1][tap] +
           f->column[2] * f->weights[2][tap];
}

CRUMB_INLINE void filter_lines(const crumb_rolling_job *job, uint32_t rows, uint32_t stride)
{
    uint32_t along = job->line.along, across = job->line.across, shift = job->line.shift;
    uint32_t bias = (uint32_t)job->bias;
    uintptr_t in = job->in, out = job->out;
    filter f;

    f.rows = rows;
    CRUMB_UNROLLED
    for (uint32_t i = 0; i < ROWS * TAPS; i++)
        f.weights[i / TAPS][i % TAPS] = i < rows * TAPS ? (uint32_t)job->weights[i] : 0;
    CRUMB_ROLLED
    for (uint32_t lines = job->lines; lines; lines--) {
        uint32_t older = 0, newer = (uint32_t)job->first_bias; /* the sums that lack one column, and two */
        CRUMB_ROLLED
        for (uint32_t preload = job->line.preload; preload; preload--) {
            load_column(&f, &in, along, across);
            older = add_tap(newer, &f, 1);
            newer = add_tap(bias, &f, 0);
        }
        CRUMB_ROLLED
        for (uintptr_t end = out + job->line.span; out != end; out += along) {
            load_column(&f, &in, along, across);
            if (stride == 2) {
                older = add_tap(newer, &f, 1);
                load_column(&f, &in, along, across);
            }
            *(uint8_t *)out = crumb_to_byte((int32_t)add_tap(older, &f, 2) >> shift);
            older = add_tap(newer, &f, 1);
            newer = add_tap(bias, &f, 0);
        }
        if (job->line.padded_end) {
            if (stride == 2) {
                load_column(&f, &in, along, across);
                older = add_tap(newer, &f, 1);
            }
            *(uint8_t *)out = crumb_to_byte((int32_t)(older + (uint32_t)job->end_padding) >> shift);
        }
        in += (uintptr_t)job->line.in_skip;
        out += (uintptr_t)job->line.out_skip;
    }
}

CRUMB_SHARED void crumb_rolling_stride1(const crumb_rolling_job *job)
{
    if (job->rows == 2)
        filter_lines(job, 2, 1);
    else
        filter_lines(job, 3, 1);
}

CRUMB_SHARED void crumb_rolling_stride2(const crumb_rolling_job *job)
{
    if (job->rows == 2)
        filter_lines(job, 2, 2);
    else
        filter_lines(job, 3, 2);
}
#endif

/* Adds what padding that is not 0 contributes, at the ends of the job's lines and in a missing row. */
static CRUMB_NOINLINE void add_padding(crumb_rolling_job *job, const int32_t *weights, uint32_t zero)
{
    uint32_t bias = (uint32_t)job->bias, before = 0, after = 0;

    for (const int32_t *row = weights; row != weights + ROWS * TAPS; row += TAPS) {
        if (row >= job->weights && row < job->weights + job->rows * TAPS) {
            before += zero * (uint32_t)row[0];
            after += zero * (uint32_t)row[2];
        } else {
            bias += zero * (uint32_t)(row[0] + row[1] + row[2]);
        }
    }
    job->bias = (int32_t)bias;
    job->first_bias = (int32_t)(bias + before);
    job->end_padding = (int32_t)after;
}

/* Writes a channel's weights, and returns its bias. */
static CRUMB_NOINLINE int32_t widen_channel(const CRUMB_ROM crumb_depthwise_rolling_layer *layer, uint32_t c,
                                            int32_t *weights)
{
    crumb_channel channel = crumb_channel_at(&layer->channels, c);
    const CRUMB_ROM int16_t *codebook = layer->codes.codebook;
    uint32_t bits = layer->codes.bits, mask = (1u << bits) - 1, codes = 0;

    CRUMB_UNROLLED
    for (uint32_t i = 0; i < ROWS * TAPS; i++, codes >>= bits) {
        if (i == 0 || (i % TAPS == 0 && CRUMB_RARELY(ROWS * TAPS * bits > 32)))
            codes = crumb_code_bits(layer->codes.words, (c * ROWS * TAPS + i) * bits);
        int32_t level = (int32_t)(codes & mask);
        if (CRUMB_RARELY(codebook != 0))
            level = codebook[level];
        weights[i] = level * channel.scale + channel.offset;
    }
    return channel.bias;
}

CRUMB_INLINE void run_lines(const CRUMB_ROM crumb_depthwise_rolling_layer *layer, crumb_rolling_job *job,
                            const int32_t *weights, int32_t bias)
{
    job->bias = job->first_bias = bias;
    if (CRUMB_RARELY(layer->in_zero))
        add_padding(job, weights, layer->in_zero);
    layer->run_lines(job);
}

CRUMB_SHARED void crumb_depthwise_rolling(const CRUMB_ROM crumb_depthwise_rolling_layer *layer,
                                          uint8_t *arena)
{
    int32_t weights[ROWS * TAPS];
    crumb_rolling_job job;

    job.line = layer->line;
    job.end_padding = 0;
    for (uint32_t c = 0; c < layer->channel_count; c++) {
        int32_t bias = widen_channel(layer, c, weights);
        job.in = (uintptr_t)(arena + layer->in + c);
        job.out = (uintptr_t)(arena + layer->out + c);
        if (layer->padded_first_line) {
            job.weights = weights + TAPS;
            job.rows = 2;
            job.lines = 1;
            run_lines(layer, &job, weights, bias);
            job.in += layer->in_pitch - layer->line.across;
            job.out += layer->out_pitch;
        }
        job.weights = weights;
        job.rows = 3;
        job.lines = layer->inner_lines;
        if (job.lines)
            run_lines(layer, &job, weights, bias);
        if (layer->padded_last_line) {
            job.in += job.lines * layer->in_pitch;
            job.out += job.lines * layer->out_pitch;
            job.rows = 2;
            job.lines = 1;
            run_lines(layer, &job, weights, bias);
        }
    }
}
