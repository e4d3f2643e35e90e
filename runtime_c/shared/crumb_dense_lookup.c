#include "crumb_dense_lookup.h"

enum { TABLE_INPUTS = 8, CHUNK_INPUTS = CRUMB_DENSE_TABLES * TABLE_INPUTS };

#if !defined(CRUMB_THUMB1) && !defined(CRUMB_THUMB2)
CRUMB_SHARED void crumb_dense_look_up(const crumb_dense_chunk *chunk)
{
    const CRUMB_ROM uint8_t *weights = chunk->weights;
    const crumb_ushort *tables[CRUMB_DENSE_TABLES];
    uint32_t pitch = chunk->pitch, low_factor = chunk->low_factor, high_factor = chunk->high_factor;

    CRUMB_UNROLLED
    for (uint32_t t = 0; t < CRUMB_DENSE_TABLES; t++) {
        tables[t] = chunk->tables + t * CRUMB_DENSE_ENTRIES;
        CRUMB_PIN(tables[t]);
    }

    CRUMB_ROLLED
    for (crumb_word *sum = chunk->sums, *end = chunk->sums_end; sum != end; sum++, weights += pitch) {
        uint32_t planes[2] = {0, 0};
        CRUMB_UNROLLED
        for (uint32_t i = 0; i < 2 * CRUMB_DENSE_TABLES; i++)
            planes[i % 2] += tables[i / 2][weights[i]];
        *sum += planes[0] * low_factor + planes[1] * high_factor;
    }
}
#endif

/* Fills a table, two entries to a word: each sum of the last inputs with every sum of the first ones. */
static CRUMB_NOINLINE void fill_table(crumb_word *table, const uint8_t *in)
{
#ifdef CRUMB_THUMB1
    enum { FIRST = 3 }; /* what its registers hold */
#else
    enum { FIRST = 4 };
#endif
    enum { WORDS = 1 << (FIRST - 1) };
    uint32_t sums[WORDS];

    sums[0] = (uint32_t)in[0] << 16;
    CRUMB_UNROLLED
    for (uint32_t i = 1; i < WORDS; i++) {
        uint32_t top = i < 2 ? 0 : i < 4 ? 1 : 2;
        sums[i] = sums[i - (1u << top)] + CRUMB_BOTH_LANES(in[top + 1]);
    }
    CRUMB_UNROLLED
    for (uint32_t i = 0; i < WORDS; i++)
        table[i] = sums[i];

    crumb_word *to = table + WORDS;
    CRUMB_ROLLED
    for (in += FIRST; to != table + CRUMB_DENSE_ENTRIES / 2; in++) {
        uint32_t input = CRUMB_BOTH_LANES(*in);
        CRUMB_ROLLED
        for (const crumb_word *from = table, *end = to; from != end; from += WORDS, to += WORDS) {
            uint32_t rest = CRUMB_BOTH_LANES(*(const crumb_ushort *)from) + input;
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < WORDS; i++)
                to[i] = sums[i] + rest;
        }
    }
}

CRUMB_SHARED void crumb_dense_lookup(const CRUMB_ROM crumb_dense_lookup_layer *layer, uint8_t *arena)
{
    crumb_ushort *tables = (crumb_ushort *)(arena + layer->tables);
    uint32_t outputs = layer->dense.outputs, inputs = layer->dense.inputs, input_sum = 0;
    crumb_dense_chunk chunk;

    chunk.weights = layer->weights;
    chunk.sums = crumb_dense_clear(&layer->dense, arena);
    chunk.sums_end = chunk.sums + outputs;
    chunk.low_factor = layer->low_factor;
    chunk.high_factor = layer->high_factor;
    chunk.tables = tables;
    for (uint32_t first = 0; first < inputs; first += CHUNK_INPUTS, chunk.weights += outputs * chunk.pitch) {
        uint32_t count = inputs - first < CHUNK_INPUTS ? inputs - first : CHUNK_INPUTS;
        const uint8_t *in = arena + layer->dense.in + first;
        uint8_t filled_up[CHUNK_INPUTS];
        if (count < CHUNK_INPUTS) {
            crumb_fill_up(filled_up, CHUNK_INPUTS, in, count);
            in = filled_up;
        }
        CRUMB_ROLLED
        for (uint32_t t = 0; t < CRUMB_DENSE_TABLES; t++) {
            fill_table((crumb_word *)(tables + t * CRUMB_DENSE_ENTRIES), in + t * TABLE_INPUTS);
            input_sum += tables[t * CRUMB_DENSE_ENTRIES + CRUMB_DENSE_ENTRIES - 1];
        }
        chunk.pitch = 2 * ((count + TABLE_INPUTS - 1) / TABLE_INPUTS);
        crumb_dense_look_up(&chunk);
    }
    layer->dense.scale(&layer->dense, arena, input_sum);
}
