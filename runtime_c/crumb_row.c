/* The portable twins of crumb_row_arm.S. */
#include "crumb_row.h"

#ifndef CRUMB_ARM_DSP

CRUMB_INLINE void run(const crumb_row_job *job, uint32_t bits)
{
    const crumb_word *weights = job->weights;

    for (crumb_word *out = job->accumulators; out != job->accumulators_end; out += 4) {
        uint32_t sums[4];
        for (unsigned i = 0; i < 4; i++)
            sums[i] = job->start;
        for (const crumb_word *quad = job->inputs; quad != job->end; quad += 2) {
            for (uint32_t i = 0; i < 8; i++)
                sums[i % 4] =
                    crumb_add_products(sums[i % 4], quad[i / 4], crumb_operand(weights, i, bits, job->mask));
            weights += crumb_operand_bytes(bits) / 2;
        }
        for (unsigned i = 0; i < 4; i++)
            out[i] = sums[i];
        weights += job->skip / 4;
    }
}

CRUMB_SHARED void crumb_row_2(const crumb_row_job *job) { run(job, 2); }
CRUMB_SHARED void crumb_row_3(const crumb_row_job *job) { run(job, 3); }
CRUMB_SHARED void crumb_row_8(const crumb_row_job *job) { run(job, 8); }

#endif
