/* The portable twins of crumb_tile_arm.S. */
#include "crumb_tile.h"

#ifndef CRUMB_ARM_DSP

typedef uint32_t accumulators[2][CRUMB_TILE_PIXELS];

/* Returns the weights that follow those it used. */
CRUMB_INLINE const crumb_word *accumulate(accumulators sums, const crumb_tile_job *job,
                                          const crumb_word *weights, const crumb_quad *quad,
                                          const crumb_quad *end, uint32_t bits)
{
    uint32_t quads = bits == 3 ? 2 : 1; /* whose operands fill whole words */

    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
        sums[0][p] = sums[1][p] = job->start;
    for (; quad != end; quad += quads, weights += quads * crumb_operand_bytes(bits) / 4) {
        for (uint32_t i = 0; i < 4 * quads; i++) {
            uint32_t operand = crumb_operand(weights, i, bits, job->mask);
            for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
                sums[i % 2][p] = crumb_add_products(sums[i % 2][p], quad[i / 4].pair[i / 2 % 2][p], operand);
        }
    }
    return weights;
}

static void add_lanes(uint32_t lanes[4][CRUMB_TILE_PIXELS], accumulators sums, uint32_t lane_bits)
{
    for (unsigned a = 0; a < 2; a++) {
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
            lanes[2 * a][p] += sums[a][p] & ((1u << lane_bits) - 1);
            lanes[2 * a + 1][p] += (uint32_t)((int32_t)sums[a][p] >> lane_bits);
        }
    }
}

static void finish(const crumb_tile_job *job, uint32_t lanes[4][CRUMB_TILE_PIXELS], uint8_t *out)
{
    const crumb_channel *channels = job->channels + (out - job->out);

    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
        uint8_t *pixel = out + p * job->pitch;
        for (int32_t c = 0; c < 4; c++) {
            uint32_t total = crumb_channel_total(channels[c], (uint32_t)(int16_t)lanes[c][p],
                                                 (uint32_t)((int32_t)job->sums[p] >> 16));
            if (job->mode == CRUMB_TILE_RESIDUAL)
                total += (uint32_t)job->residual_scale * pixel[job->residual_distance + c];
            pixel[c] = (uint8_t)crumb_saturate_8((int32_t)total >> CRUMB_TILE_SHIFT);
        }
    }
}

CRUMB_INLINE void run(const crumb_tile_job *job, uint32_t bits)
{
    const crumb_word *weights = job->weights;

    for (uint8_t *out = job->out; out != job->out_end;) {
        accumulators sums;
        weights = accumulate(sums, job, weights, job->inputs, job->end, bits);
        if (!crumb_has_lanes(bits) || job->mode == CRUMB_TILE_STORE) {
            for (unsigned i = 0; i < 2 * CRUMB_TILE_PIXELS; i++, out += 4)
                *(crumb_word *)out = sums[i / CRUMB_TILE_PIXELS][i % CRUMB_TILE_PIXELS];
            weights += job->skip / 4;
        } else {
            uint32_t lanes[4][CRUMB_TILE_PIXELS];
            const crumb_quad *quad = job->end;
            for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++)
                lanes[0][p] = lanes[1][p] = lanes[2][p] = lanes[3][p] = 0;
            add_lanes(lanes, sums, 16 - bits);
            for (const crumb_word *chunk = job->chunks; bits == 3 && chunk && *chunk; chunk++) {
                const crumb_quad *end = quad + *chunk / sizeof(crumb_quad);
                weights = accumulate(sums, job, weights, quad, end, bits);
                add_lanes(lanes, sums, 16 - bits);
                quad = end;
            }
            finish(job, lanes, out);
            out += 4;
        }
    }
}

CRUMB_SHARED void crumb_tile_2(const crumb_tile_job *job) { run(job, 2); }
CRUMB_SHARED void crumb_tile_2_residual(const crumb_tile_job *job) { crumb_tile_2(job); }
CRUMB_SHARED void crumb_tile_3(const crumb_tile_job *job) { run(job, 3); }
CRUMB_SHARED void crumb_tile_3_residual(const crumb_tile_job *job) { crumb_tile_3(job); }
CRUMB_SHARED void crumb_tile_8(const crumb_tile_job *job) { run(job, 8); }
CRUMB_SHARED void crumb_tile_16(const crumb_tile_job *job) { run(job, 16); }

CRUMB_SHARED void crumb_gather(crumb_quad *quads, const crumb_quad *end, const crumb_tap *taps,
                               const uint8_t *const corners[CRUMB_TILE_PIXELS])
{
    uint32_t count = (uint32_t)(end - quads);

    for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
        uint32_t sums = 0;
        for (uint32_t i = 0; i < 2 * count; i++) {
            const crumb_tap *tap = taps + i / 2 * 4 + i % 2;
            uint32_t pair = corners[p][tap[0].from] | (uint32_t)corners[p][tap[2].from] << 16;
            quads[i / 2].pair[i % 2][p] = pair;
            sums += pair;
        }
        quads[count - 1].load[p] = (sums & 0xffff) + (sums >> 16);
    }
}

#endif
