/* The portable twins of crumb_row_arm.S. */
#include "crumb_row.h"

#ifndef CRUMB_ARM_DSP

CRUMB_INLINE crumb_word *put(crumb_word *sum, uint32_t value, uint32_t mode)
{
    *sum = mode & CRUMB_ROW_ADD ? *sum + value : value;
    return sum + 1;
}

CRUMB_INLINE void run(const crumb_row_job *job, uint32_t bits)
{
    crumb_word *sums = job->sums;

    for (const crumb_word *group = job->weights; group != job->weights_end; group += job->group_bytes / 4) {
        uint32_t accumulators[4];

        for (unsigned a = 0; a < 4; a++)
            accumulators[a] = job->start;
        for (const crumb_row_quad *quad = job->inputs; quad->weights != CRUMB_ROW_END; quad++) {
            for (uint32_t i = 0; i < 8; i++) {
                uint32_t operand = crumb_operand(group + quad->weights / 4, i, bits, job->mask);
                accumulators[i % 4] = crumb_add_products(accumulators[i % 4], quad->pair[i / 4], operand);
            }
        }
        for (unsigned a = 0; a < 4; a++) {
            if (job->mode & (CRUMB_ROW_WIDE | CRUMB_ROW_LOW)) {
                sums = put(sums, accumulators[a], job->mode) + (job->mode & CRUMB_ROW_LOW ? 1 : 0);
            } else {
                sums = put(sums, accumulators[a] & 0xffffu >> bits, job->mode);
                sums = put(sums, (uint32_t)((int32_t)accumulators[a] >> (16 - bits)), job->mode);
            }
        }
    }
}

CRUMB_SHARED void crumb_row_2(const crumb_row_job *job) { run(job, 2); }
CRUMB_SHARED void crumb_row_3(const crumb_row_job *job) { run(job, 3); }
CRUMB_SHARED void crumb_row_8(const crumb_row_job *job) { run(job, 8); }

#endif
