#include "crumb_conv_multiply.h"

enum { QUAD_WORDS = 4 * CRUMB_STRIP_PAIRS };

#ifndef CRUMB_THUMB1
CRUMB_SHARED void crumb_multiply_pack(crumb_strip *strip, const uint32_t *pixels, uint32_t offset,
                                      uint32_t quads)
{
    crumb_word *inputs = strip->packed_inputs + QUAD_WORDS * strip->quads;
    const uint8_t *arena = strip->arena;

    CRUMB_ROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++, pixels += 2) {
        const crumb_word *first = (const crumb_word *)(arena + (pixels[0] + offset)), *end = first + quads;
        const crumb_word *second = (const crumb_word *)(arena + (pixels[1] + offset));
        uint32_t total = strip->pair_sums[pair];
        for (crumb_word *to = inputs + pair;; to += QUAD_WORDS) {
            uint32_t in[4];
            crumb_pair_up(*first++, *second++, in);
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < 4; i++) {
                to[i * CRUMB_STRIP_PAIRS] = in[i];
                total += in[i];
            }
            if (first == end)
                break;
        }
        strip->pair_sums[pair] = total;
    }
}
#endif

#if !defined(CRUMB_THUMB1) && !defined(CRUMB_THUMB2)
/* The hints keep the loads ahead of their use, and the sums in an order that fits the registers. */
CRUMB_INLINE void add_input(uint32_t *whole, uint32_t *high, const crumb_word *input, uint32_t level)
{
    uint32_t pairs[CRUMB_STRIP_PAIRS] = {input[0], input[1], input[2], input[3]};

    CRUMB_LOADED(pairs[1], pairs[2], pairs[3]);
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++) {
        whole[pair] += pairs[pair] * level;
        high[pair] += pairs[pair] * level >> 16;
        CRUMB_PIN(whole[pair]);
        CRUMB_PIN(high[pair]);
    }
}

CRUMB_SHARED void crumb_multiply_rows(const crumb_multiply_job *job)
{
    const uint8_t *levels = job->levels;

    for (crumb_wide_row *row = job->rows; row != job->rows_end; row++) {
        uint32_t whole[CRUMB_STRIP_PAIRS] = {0, 0, 0, 0}, high[CRUMB_STRIP_PAIRS] = {0, 0, 0, 0};
        const crumb_word *inputs = job->inputs;
        CRUMB_ROLLED
        for (const uint8_t *end = levels + job->input_count; levels != end;
             levels += 4, inputs += QUAD_WORDS) {
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < 4; i++)
                add_input(whole, high, inputs + i * CRUMB_STRIP_PAIRS, levels[i]);
        }
        if (job->add) {
            CRUMB_UNROLLED
            for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++) {
                whole[pair] += row->sums[2 * pair] + (row->sums[2 * pair + 1] << 16);
                high[pair] += row->sums[2 * pair + 1];
            }
        }
        CRUMB_UNROLLED
        for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++) {
            row->sums[2 * pair] = whole[pair] - (high[pair] << 16);
            row->sums[2 * pair + 1] = high[pair];
        }
    }
}
#endif

/* Eight codes of up to 4 bits are whole bytes, and fit a word. This may write four levels too many. */
CRUMB_INLINE void decode_by_eights(const CRUMB_ROM uint8_t *codes, uint32_t bits,
                                   const CRUMB_ROM uint8_t *book, uint8_t *levels, const uint8_t *end)
{
    CRUMB_ROLLED
    for (; levels < end; levels += 8, codes += bits) {
        uint32_t eight = 0;
        CRUMB_UNROLLED
        for (uint32_t byte = 0; byte < bits; byte++)
            eight |= (uint32_t)codes[byte] << 8 * byte;
        CRUMB_UNROLLED
        for (uint32_t i = 0; i < 8; i++)
            levels[i] = book[eight >> bits * i & ((1u << bits) - 1)];
    }
}

static CRUMB_NOINLINE void decode(const CRUMB_ROM uint8_t *codes, uint32_t bits,
                                  const CRUMB_ROM uint8_t *book, uint8_t *levels, const uint8_t *end)
{
    if (bits == 3) {
        decode_by_eights(codes, 3, book, levels, end);
    } else if (bits == 4) {
        decode_by_eights(codes, 4, book, levels, end);
    } else {
        CRUMB_ROLLED
        for (uint32_t nibble = 0; levels != end; levels += 4, nibble += bits) {
            uint32_t quad = crumb_four_codes(codes, nibble, bits);
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < 4; i++, quad >>= bits)
                levels[i] = book[quad & ((1u << bits) - 1)];
        }
    }
}

/* Runs the job a row at a time, on levels that are decoded into scratch. */
static CRUMB_NOINLINE void multiply_coded_rows(crumb_strip *strip, crumb_multiply_job *job)
{
    const CRUMB_ROM crumb_conv_multiply_layer *layer =
        (const CRUMB_ROM crumb_conv_multiply_layer *)strip->layer;
    uint8_t *levels = (uint8_t *)(strip->packed_inputs + QUAD_WORDS * layer->strip.chunk_quads);
    const uint8_t *levels_end = levels + job->input_count;
    uint32_t bits = layer->bits;

    job->levels = levels;
    for (const crumb_wide_row *end = job->rows_end; job->rows != end; job->rows++) {
        job->rows_end = job->rows + 1;
        decode(strip->weights, bits, layer->codebook, levels, levels_end);
        crumb_multiply_rows(job);
        if (layer->level_bytes == 2) {
            crumb_wide_row high;
            crumb_multiply_job high_job = {levels, job->inputs, job->input_count, &high, &high + 1, 0};
            decode(strip->weights, bits, layer->codebook + (1u << bits), levels, levels_end);
            crumb_multiply_rows(&high_job);
            for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++)
                job->rows->sums[p] += high.sums[p] << 8;
        }
        strip->weights += (strip->quads * bits + 1) / 2;
    }
}

static void accumulate(crumb_strip *strip)
{
    const CRUMB_ROM crumb_conv_multiply_layer *layer =
        (const CRUMB_ROM crumb_conv_multiply_layer *)strip->layer;
    crumb_multiply_job job;

    job.inputs = strip->packed_inputs;
    job.input_count = 4 * strip->quads;
    job.rows = (crumb_wide_row *)(strip->arena + layer->strip.rows);
    job.rows_end = job.rows + strip->channels;
    job.add = strip->chunk > 0;
    if (layer->codebook) {
        multiply_coded_rows(strip, &job);
    } else {
        job.levels = strip->weights;
        strip->weights += strip->channels * job.input_count;
        crumb_multiply_rows(&job);
    }
}

CRUMB_SHARED void crumb_conv_multiply(const CRUMB_ROM crumb_conv_multiply_layer *layer, uint8_t *arena)
{
    crumb_strip strip;

    strip.arena = arena;
    strip.packed_inputs = (crumb_word *)(arena + layer->strip.packed);
    strip.layer = &layer->strip;
    strip.pack = crumb_multiply_pack;
    strip.accumulate = accumulate;
    strip.output.wide = 1;
    crumb_strip_run(&strip);
}
