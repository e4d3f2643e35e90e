/* The portable twins of crumb_tile_arm.S. */
#include "crumb_tile.h"
#include "crumb_epilogue.h"

#ifndef CRUMB_ARM_DSP

typedef uint32_t per_pixel[CRUMB_TILE_PIXELS];

/* The pair of pixel p that meets the operands of number `pair`, counted from a step's first quad. */
CRUMB_INLINE uint32_t pair_of(const crumb_quad *quad, uint32_t pair, uint32_t p, int columns)
{
    uint32_t column = p + pair % 3 + 1;

    if (columns)
        return quad[column < 3].pair[pair / 3][column % 3];
    return quad[pair / 2].pair[pair % 2][p];
}

/* Returns the weights that follow those it used. */
CRUMB_INLINE const crumb_word *accumulate(per_pixel sums[2], const crumb_tile_job *job,
                                          const crumb_word *weights, const crumb_quad *quad,
                                          const crumb_quad *end, uint32_t bits, int columns)
{
    uint32_t quads = bits == 3 || columns ? 2 : 1, operands = columns ? 12 : 4 * quads;

    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
        sums[0][p] = sums[1][p] = job->start;
    for (; quad != end; quad += quads, weights += operands * crumb_operand_bytes(bits) / 16) {
        for (uint32_t i = 0; i < operands; i++) {
            uint32_t operand = crumb_operand(weights, i, bits, job->mask);
            for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
                sums[i % 2][p] =
                    crumb_add_products(sums[i % 2][p], pair_of(quad, i / 2, p, columns), operand);
        }
    }
    return weights;
}

/* Adds the accumulators to the sums of products of their channels. */
static void add_products(per_pixel products[4], per_pixel sums[2], uint32_t bits)
{
    for (unsigned a = 0; a < 2; a++) {
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
            if (crumb_has_lanes(bits)) {
                products[2 * a][p] += sums[a][p] & 0xffffu >> bits;
                products[2 * a + 1][p] += (uint32_t)((int32_t)sums[a][p] >> (16 - bits));
            } else {
                products[a][p] += sums[a][p];
            }
        }
    }
}

CRUMB_INLINE void run_tile(const crumb_tile_job *job, uint32_t tile, uint32_t bits, int columns)
{
    const crumb_quad *inputs = job->inputs + tile * (uint32_t)(job->end - job->inputs);
    const crumb_quad *end = inputs + (job->end - job->inputs);
    const crumb_word *weights = job->weights;
    int halves = job->epilogue == crumb_epilogue_wide_16 || job->epilogue == crumb_epilogue_split_16;
    uint32_t group_bytes = job->store ? 8 * CRUMB_TILE_PIXELS : 2u << crumb_has_lanes(bits) << halves;

    for (uint32_t group = 0; group * group_bytes < (uint32_t)(job->out_end - job->out); group++) {
        const crumb_word *chunk = job->chunks;
        per_pixel sums[2], products[4];

        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
            products[0][p] = products[1][p] = products[2][p] = products[3][p] = 0;
        const crumb_quad *from = inputs;
        do {
            const crumb_quad *to = chunk ? from + *chunk++ / sizeof(crumb_quad) : end;
            weights = accumulate(sums, job, weights, from, to, bits, columns);
            add_products(products, sums, bits);
            from = to;
        } while (from != end);
        weights += job->skip / 4;
        if (job->store) {
            crumb_word *out = (crumb_word *)(job->out + group * group_bytes);
            for (unsigned i = 0; i < 2 * CRUMB_TILE_PIXELS; i++)
                out[i] = sums[i / CRUMB_TILE_PIXELS][i % CRUMB_TILE_PIXELS];
        } else {
            job->epilogue(job, products, end - 1, tile, group);
        }
    }
}

CRUMB_INLINE void run(const crumb_tile_job *job, uint32_t bits, int columns)
{
    for (uint32_t tile = 0; tile < job->tiles; tile++)
        run_tile(job, tile, bits, columns);
}

CRUMB_INLINE uint32_t two_or_four(const crumb_tile_job *job)
{
    return job->mask == crumb_operand_mask(4) ? 4 : 2;
}

CRUMB_SHARED void crumb_tile_2(const crumb_tile_job *job) { run(job, two_or_four(job), 0); }
CRUMB_SHARED void crumb_tile_3(const crumb_tile_job *job) { run(job, 3, 0); }
CRUMB_SHARED void crumb_tile_8(const crumb_tile_job *job) { run(job, 8, 0); }
CRUMB_SHARED void crumb_tile_16(const crumb_tile_job *job) { run(job, 16, 0); }
CRUMB_SHARED void crumb_tile_columns(const crumb_tile_job *job) { run(job, two_or_four(job), 1); }

#endif
