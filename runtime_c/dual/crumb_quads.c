/* The portable twins of crumb_quads_arm.S. */
#include "crumb_quads.h"

#ifndef CRUMB_ARM_DSP

/* Fills pixel p of `count` quads that are `step` apart. Returns the norm, which it continues. */
static uint32_t widen(crumb_quad *quad, uint32_t step, uint32_t p, const uint8_t *from, uint32_t count,
                      uint32_t norm, int all_norms)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t word = ((const crumb_word *)from)[i];
        quad[i * step].pair[0][p] = crumb_even_bytes(word);
        quad[i * step].pair[1][p] = crumb_odd_bytes(word);
        norm = crumb_add_distances(norm, word, 0);
        if (all_norms)
            quad[i * step].norm[p] = norm;
    }
    return norm;
}

CRUMB_SHARED uint32_t crumb_quads_from_pixels(crumb_quad *quads, const uint8_t *in, uint32_t depth,
                                              uint32_t tiles)
{
    uint32_t greatest = 0;

    for (uint32_t i = 0; i < tiles * CRUMB_TILE_PIXELS; i++) {
        crumb_quad *tile = quads + i / CRUMB_TILE_PIXELS * (depth / 4);
        uint32_t norm = widen(tile, 1, i % CRUMB_TILE_PIXELS, in + i * depth, depth / 4, 0, 0);
        tile[depth / 4 - 1].norm[i % CRUMB_TILE_PIXELS] = norm;
        greatest = norm > greatest ? norm : greatest;
    }
    return greatest;
}

static void from_runs(crumb_quad *quads, uint32_t step, const uint8_t *base, const crumb_runs *runs)
{
    for (uint32_t p = 0; p < CRUMB_TILE_PIXELS; p++) {
        uint32_t norm = 0, filled = 0;
        for (const crumb_word *run = runs->list; run != runs->list_end; run += CRUMB_TILE_PIXELS) {
            norm =
                widen(quads + filled * step, step, p, base + (int32_t)run[p], runs->quads, norm, step == 1);
            filled += runs->quads;
        }
        quads[(filled - 1) * step].norm[p] = norm;
    }
}

CRUMB_SHARED void crumb_quads_from_runs(crumb_quad *quads, const uint8_t *base, const crumb_runs *runs)
{
    from_runs(quads, 1, base, runs);
}

CRUMB_SHARED void crumb_alternate_quads_from_runs(crumb_quad *quads, const uint8_t *base,
                                                  const crumb_runs *runs)
{
    from_runs(quads, 2, base, runs);
}

CRUMB_SHARED void crumb_quads_from_taps(const crumb_taps_job *job)
{
    for (uint32_t pixel = 0; pixel < job->tiles * CRUMB_TILE_PIXELS; pixel++) {
        uint32_t tile = pixel / CRUMB_TILE_PIXELS, p = pixel % CRUMB_TILE_PIXELS, sums = 0, pair = 0;
        const uint8_t *corner = job->corners[p] + tile * job->advance;
        crumb_quad *quads = job->quads + tile * job->tile_quads;

        for (uint32_t i = 0; i < 2 * job->tile_quads; i++) {
            const crumb_tap *tap = job->taps + i / 2 * 4 + i % 2;
            quads[i / 2].pair[i % 2][p] = pair = corner[tap[0].from] | (uint32_t)corner[tap[2].from] << 16;
            sums += pair;
        }
        quads[job->tile_quads - 1].norm[p] = (sums & 0xffff) + (sums >> 16) - job->repeats * (pair >> 16);
    }
}

#endif
