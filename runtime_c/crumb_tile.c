/* The portable twins of crumb_tile_arm.S. */
#include "crumb_tile.h"

#ifndef CRUMB_ARM_DSP

typedef uint32_t per_pixel[CRUMB_TILE_PIXELS];

/* The pair of pixel p that meets the operands of number `pair`, counted from a step's first quad. */
CRUMB_INLINE uint32_t pair_of(const crumb_quad *quad, uint32_t pair, uint32_t p, int strip)
{
    uint32_t column = p + pair % 3 + 1;

    if (strip)
        return quad[column < 3].pair[pair / 3][column % 3];
    return quad[pair / 2].pair[pair % 2][p];
}

/* Returns the weights that follow those it used. */
CRUMB_INLINE const crumb_word *accumulate(per_pixel sums[2], const crumb_tile_job *job,
                                          const crumb_word *weights, const crumb_quad *quad,
                                          const crumb_quad *end, uint32_t bits, int strip)
{
    uint32_t quads = bits == 3 || strip ? 2 : 1, operands = strip ? 12 : 4 * quads;

    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
        sums[0][p] = sums[1][p] = job->start;
    for (; quad != end; quad += quads, weights += operands * crumb_operand_bytes(bits) / 16) {
        for (uint32_t i = 0; i < operands; i++) {
            uint32_t operand = crumb_operand(weights, i, bits, job->mask);
            for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
                sums[i % 2][p] = crumb_add_products(sums[i % 2][p], pair_of(quad, i / 2, p, strip), operand);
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

static void finish(const crumb_tile_job *job, const crumb_channel *channels, per_pixel products[4],
                   const crumb_quad *last, uint8_t *out, int lanes)
{
    uint8_t *pixels[CRUMB_TILE_PIXELS] = {out, out + job->second, out + job->third};

    for (int32_t c = 0; c < (lanes ? 4 : 2); c++) {
        per_pixel totals;
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
            totals[p] = lanes ? crumb_channel_total(channels[c], (uint32_t)(int16_t)products[c][p],
                                                    (uint32_t)(int16_t)last->load[p])
                              : crumb_channel_total(channels[c], products[c][p], last->load[p]);
            if (job->residual_scale)
                totals[p] += (uint32_t)job->residual_scale * pixels[p][job->residual_distance + c];
        }
        for (unsigned p = CRUMB_TILE_PIXELS; p--;)
            pixels[p][c] = (uint8_t)crumb_saturate_8((int32_t)totals[p] >> job->shift);
    }
}

CRUMB_INLINE void run_tile(const crumb_tile_job *job, uint32_t tile, uint32_t bits, int strip)
{
    const crumb_quad *inputs = job->inputs + tile * (uint32_t)(job->end - job->inputs);
    const crumb_quad *end = inputs + (job->end - job->inputs);
    const crumb_word *weights = job->weights;

    for (uint8_t *out = job->out; out != job->out_end; weights += job->skip / 4) {
        const crumb_word *chunk = job->chunks;
        per_pixel sums[2], products[4];

        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
            products[0][p] = products[1][p] = products[2][p] = products[3][p] = 0;
        for (const crumb_quad *from = inputs, *to; from != end; from = to) {
            to = chunk ? from + *chunk++ / sizeof(crumb_quad) : end;
            weights = accumulate(sums, job, weights, from, to, bits, strip);
            add_products(products, sums, bits);
        }
        if (job->store) {
            for (unsigned i = 0; i < 2 * CRUMB_TILE_PIXELS; i++, out += 4)
                *(crumb_word *)out = sums[i / CRUMB_TILE_PIXELS][i % CRUMB_TILE_PIXELS];
        } else {
            finish(job, job->channels + (out - job->out), products, end - 1,
                   out + tile * CRUMB_TILE_PIXELS * job->second, crumb_has_lanes(bits));
            out += crumb_has_lanes(bits) ? 4 : 2;
        }
    }
}

CRUMB_INLINE void run(const crumb_tile_job *job, uint32_t bits, int strip)
{
    for (uint32_t tile = 0; tile < job->tiles; tile++)
        run_tile(job, tile, bits, strip);
}

CRUMB_SHARED void crumb_tile_2(const crumb_tile_job *job) { run(job, 2, 0); }
CRUMB_SHARED void crumb_tile_2_residual(const crumb_tile_job *job) { crumb_tile_2(job); }
CRUMB_SHARED void crumb_tile_3(const crumb_tile_job *job) { run(job, 3, 0); }
CRUMB_SHARED void crumb_tile_3_residual(const crumb_tile_job *job) { crumb_tile_3(job); }
CRUMB_SHARED void crumb_tile_4(const crumb_tile_job *job) { run(job, 4, 0); }
CRUMB_SHARED void crumb_tile_8(const crumb_tile_job *job) { run(job, 8, 0); }
CRUMB_SHARED void crumb_tile_16(const crumb_tile_job *job) { run(job, 16, 0); }
CRUMB_SHARED void crumb_tile_strip_2(const crumb_tile_job *job) { run(job, 2, 1); }
CRUMB_SHARED void crumb_tile_strip_2_residual(const crumb_tile_job *job) { crumb_tile_strip_2(job); }
CRUMB_SHARED void crumb_tile_strip_4(const crumb_tile_job *job) { run(job, 4, 1); }

#endif
