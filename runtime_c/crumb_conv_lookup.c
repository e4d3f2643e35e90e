#include "crumb_conv_lookup.h"

/* A strip, with what the lookups keep from one chunk to the next. */
typedef struct {
    crumb_strip strip;
    crumb_lookup_job job;
    uint32_t span_left; /* chunks */
} lookup_strip;

#ifndef CRUMB_THUMB1
/* Four entries for one pair of pixels: `sum` with each subset of the inputs `a` and `b`. */
CRUMB_INLINE void fill_four(crumb_word *entry, uint32_t sum, uint32_t a, uint32_t b)
{
    entry[0] = sum;
    entry[CRUMB_STRIP_PAIRS] = sum + a;
    entry[2 * CRUMB_STRIP_PAIRS] = sum + b;
    entry[3 * CRUMB_STRIP_PAIRS] = sum + (a + b);
}

CRUMB_SHARED void crumb_lookup_spread(crumb_strip *strip, const uint32_t *pixels, uint32_t offset,
                                      uint32_t quads)
{
    enum { ENTRY = CRUMB_STRIP_PAIRS, TABLE = 16 * ENTRY };
    crumb_word *tables = strip->spread_inputs + TABLE * strip->quads;
    const uint8_t *arena = strip->arena;

    CRUMB_ROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++, pixels += 2) {
        const crumb_word *first = (const crumb_word *)(arena + (pixels[0] + offset)), *end = first + quads;
        const crumb_word *second = (const crumb_word *)(arena + (pixels[1] + offset));
        uint32_t total = strip->pair_sums[pair];
        crumb_word *table = tables + pair;
        for (;; table += TABLE) {
            uint32_t in[4];
            crumb_pair_up(*first++, *second++, in);
            table[ENTRY] = in[0];
            table[2 * ENTRY] = in[1];
            table[3 * ENTRY] = in[0] + in[1];
            fill_four(table + 4 * ENTRY, in[2], in[0], in[1]);
            fill_four(table + 8 * ENTRY, in[3], in[0], in[1]);
            fill_four(table + 12 * ENTRY, in[2] + in[3], in[0], in[1]);
            total += table[15 * ENTRY];
            if (first == end)
                break;
        }
        strip->pair_sums[pair] = total;
    }
}
#endif

#if !defined(CRUMB_THUMB1) && !defined(CRUMB_THUMB2)
/* Addresses are taken from the middle of the most tables, so that all are in reach of RISC-V's offsets. */
enum { MIDDLE = CRUMB_LOOKUP_STEPS * sizeof(crumb_lookup_table) };

CRUMB_INLINE void add_entry(uint32_t sums[CRUMB_STRIP_PAIRS], uintptr_t address, uint32_t table)
{
    uint32_t entry[CRUMB_STRIP_PAIRS];

    CRUMB_PIN(address);
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
        entry[pair] = ((const crumb_word *)(address + table * sizeof(crumb_lookup_table) - MIDDLE))[pair];
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
        sums[pair] += entry[pair];
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
        CRUMB_PIN(sums[pair]);
}

CRUMB_INLINE void add_step(uint32_t sums[CRUMB_STRIP_PAIRS], uintptr_t middle,
                           const CRUMB_ROM uint8_t *plane_end, uint32_t step)
{
    uint32_t byte = *(plane_end - 1 - step);

    add_entry(sums, middle + (byte & 0xf0), 2 * step + 1);
    add_entry(sums, middle + (byte << 4 & 0xf0), 2 * step);
}

CRUMB_INLINE void add_plane(uint32_t sums[CRUMB_STRIP_PAIRS], uintptr_t middle,
                            const CRUMB_ROM uint8_t *plane_end, uint32_t steps)
{
    switch (steps) {
    case 8:
        add_step(sums, middle, plane_end, 7); /* falls through */
    case 7:
        add_step(sums, middle, plane_end, 6); /* falls through */
    case 6:
        add_step(sums, middle, plane_end, 5); /* falls through */
    case 5:
        add_step(sums, middle, plane_end, 4); /* falls through */
    case 4:
        add_step(sums, middle, plane_end, 3); /* falls through */
    case 3:
        add_step(sums, middle, plane_end, 2); /* falls through */
    case 2:
        add_step(sums, middle, plane_end, 1); /* falls through */
    default:
        add_step(sums, middle, plane_end, 0);
    }
}

CRUMB_SHARED void crumb_lookup_rows(const crumb_lookup_job *job)
{
    const CRUMB_ROM uint8_t *weights = job->weights;
    uintptr_t middle = (uintptr_t)job->tables + MIDDLE;
    uint32_t steps = job->steps, planes = job->planes, add = job->add, start[CRUMB_STRIP_PAIRS];

    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
        start[pair] = job->start[pair];
    CRUMB_ROLLED
    for (crumb_narrow_row *row = job->rows, *end = job->rows_end; row != end; row++) {
        const CRUMB_ROM uint8_t *row_end = weights + planes * steps;
        uint32_t sums[CRUMB_STRIP_PAIRS] = {start[0], start[1], start[2], start[3]};
        for (;;) {
            weights += steps;
            add_plane(sums, middle, weights, steps);
            if (weights == row_end)
                break;
            CRUMB_UNROLLED
            for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
                sums[pair] *= 2;
        }
        if (add) {
            CRUMB_UNROLLED
            for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
                sums[pair] += row->pairs[pair];
        }
        CRUMB_UNROLLED
        for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
            row->pairs[pair] = sums[pair];
    }
}
#endif

CRUMB_INLINE void widen_rows(crumb_wide_row *wide, const crumb_narrow_row *narrow, uint32_t count,
                             uint32_t factor, int add)
{
    CRUMB_ROLLED
    for (const crumb_wide_row *end = wide + count; wide != end; wide++, narrow++) {
        CRUMB_UNROLLED
        for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++)
            wide->sums[p] = (add ? wide->sums[p] : 0) + factor * ((const crumb_ushort *)narrow->pairs)[p];
    }
}

/* Adds the narrow rows to the wide ones, which the `first` span replaces. */
CRUMB_SHARED void crumb_lookup_end_span(crumb_strip *strip, int first)
{
    const CRUMB_ROM crumb_conv_lookup_layer *layer = (const CRUMB_ROM crumb_conv_lookup_layer *)strip->layer;
    const crumb_narrow_row *narrow = (const crumb_narrow_row *)(strip->arena + layer->narrow_rows);
    crumb_wide_row *wide = (crumb_wide_row *)(strip->arena + layer->strip.rows);

    CRUMB_ROLLED
    for (uint32_t digit = 0; digit < layer->digits; digit++, narrow += strip->channels) {
        if (first && digit == 0)
            widen_rows(wide, narrow, strip->channels, layer->factors[digit], 0);
        else
            widen_rows(wide, narrow, strip->channels, layer->factors[digit], 1);
    }
}

static void consume(crumb_strip *strip)
{
    const CRUMB_ROM crumb_conv_lookup_layer *layer = (const CRUMB_ROM crumb_conv_lookup_layer *)strip->layer;
    lookup_strip *state = (lookup_strip *)strip;
    crumb_lookup_job *job = &state->job;
    uint32_t rows = strip->channels * layer->digits, add = state->span_left < layer->span_chunks;
    uint32_t start = add ? 0 : CRUMB_BOTH_LANES(layer->start);

    job->weights = strip->weights;
    job->steps = (strip->quads + 1) / 2;
    job->rows_end = job->rows + rows;
    job->add = add;
    CRUMB_UNROLLED
    for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++)
        job->start[pair] = start - strip->pair_sums[pair];
    strip->weights += rows * job->planes * job->steps;
    crumb_lookup_rows(job);

    if (--state->span_left == 0 || strip->quads_left == 0) {
        state->span_left = layer->span_chunks;
        if (layer->end_span)
            layer->end_span(strip, strip->chunk < layer->span_chunks);
    }
}

CRUMB_SHARED void crumb_conv_lookup(const CRUMB_ROM crumb_conv_lookup_layer *layer, uint8_t *arena)
{
    uint8_t *scratch = arena + layer->strip.spread;
    crumb_lookup_table *tables =
        (crumb_lookup_table *)(scratch + -(uintptr_t)scratch % CRUMB_LOOKUP_ALIGNMENT);
    uint32_t zero = 0;
    lookup_strip state;

    CRUMB_ROLLED
    for (uint32_t i = 0; i < CRUMB_STRIP_PAIRS * (uint32_t)layer->strip.chunk_quads; i++) {
        tables[i / CRUMB_STRIP_PAIRS].entries[0][i % CRUMB_STRIP_PAIRS] = zero;
        CRUMB_PIN(zero);
    }
    state.span_left = layer->span_chunks;
    state.job.tables = tables;
    state.job.planes = layer->planes;
    state.job.rows = (crumb_narrow_row *)(arena + layer->narrow_rows);
    state.strip.arena = arena;
    state.strip.spread_inputs = (crumb_word *)tables;
    state.strip.layer = &layer->strip;
    state.strip.spread = crumb_lookup_spread;
    state.strip.consume = consume;
    state.strip.output.wide = layer->end_span != 0;
    crumb_strip_run(&state.strip);
}
