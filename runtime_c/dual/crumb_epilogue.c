/* The portable twins of the assembler epilogues. */
#include "crumb_epilogue.h"

#ifndef CRUMB_ARM_DSP

/* Writes `count` channels of each pixel. If `packed`, both kinds of sum pass through 16 bits. */
static void requantize(const crumb_tile_job *job, uint32_t products[4][CRUMB_TILE_PIXELS],
                       const crumb_quad *last, uint32_t tile, uint32_t group, uint32_t count,
                       uint32_t out_bits, int packed)
{
    uint8_t *out = job->out + tile * CRUMB_TILE_PIXELS * job->second;
    uint8_t *pixels[CRUMB_TILE_PIXELS] = {out, out + job->second, out + job->third};

    for (uint32_t c = group * count; c < (group + 1) * count; c++) {
        uint32_t totals[CRUMB_TILE_PIXELS];
        for (unsigned p = 0; p < CRUMB_TILE_PIXELS; p++) {
            uint32_t sum = products[c % count][p], inputs = last->norm[p];
            totals[p] = crumb_channel_total(job->channels[c], packed ? (uint32_t)(int16_t)sum : sum,
                                            packed ? (uint32_t)(int16_t)inputs : inputs);
            if (job->residual_scale)
                totals[p] += (uint32_t)job->residual_scale * (pixels[p] + job->residual_distance)[c];
        }
        for (unsigned p = CRUMB_TILE_PIXELS; p--;)
            crumb_store(pixels[p], c, out_bits,
                        (int32_t)totals[p] >> (packed ? CRUMB_FASTEST_SHIFT : job->shift));
    }
}

#define DEFINE_EPILOGUE(name, count, out_bits, packed)                                                       \
    CRUMB_SHARED void name(const crumb_tile_job *job, uint32_t products[4][CRUMB_TILE_PIXELS],               \
                           const crumb_quad *last, uint32_t tile, uint32_t group)                            \
    {                                                                                                        \
        requantize(job, products, last, tile, group, count, out_bits, packed);                               \
    }

DEFINE_EPILOGUE(crumb_epilogue_2, 4, 8, 1)
DEFINE_EPILOGUE(crumb_epilogue_2_residual, 4, 8, 1)
DEFINE_EPILOGUE(crumb_epilogue_3, 4, 8, 1)
DEFINE_EPILOGUE(crumb_epilogue_3_residual, 4, 8, 1)
DEFINE_EPILOGUE(crumb_epilogue_wide_8, 2, 8, 0)
DEFINE_EPILOGUE(crumb_epilogue_wide_16, 2, 16, 0)
DEFINE_EPILOGUE(crumb_epilogue_split_8, 4, 8, 0)
DEFINE_EPILOGUE(crumb_epilogue_split_16, 4, 16, 0)

#endif
