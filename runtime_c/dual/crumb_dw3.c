/* The portable twins of crumb_dw3_arm.S. */
#include "crumb_dw3.h"

#ifndef CRUMB_ARM_DSP

/* The inputs across one place, times the weights of place `k` of the filter. */
CRUMB_INLINE uint32_t taps(const crumb_dw3_filter *filter, unsigned k, const int32_t inputs[3])
{
    const int16_t *weights = filter->weights;
    return (uint32_t)(inputs[0] * weights[2 * k] + inputs[1] * weights[2 * k + 1] +
                      inputs[2] * weights[6 + k]);
}

CRUMB_INLINE uint8_t output_of(uint32_t total)
{
    return (uint8_t)crumb_saturate_8((int32_t)total >> CRUMB_DW3_SHIFT);
}

/* `newest` is the line of the c taps, or null if that is padding. */
static void filter_line(const crumb_dw3_job *job, const crumb_dw3_filter *filter, const uint8_t *newest,
                        uint8_t *out)
{
    uint32_t older = 0, newer = (uint32_t)filter->bias, along = filter->along;

    for (uint32_t i = 0; i < job->length; i++) {
        uint32_t recent = job->recent[i];
        int32_t inputs[3] = {(int32_t)(recent & 255), (int32_t)(recent >> 16),
                             newest ? newest[i * along] : 0};
        job->recent[i] = recent >> 16 | (uint32_t)inputs[2] << 16;
        if (i)
            out[(i - 1) * along] = output_of(older + taps(filter, 2, inputs));
        older = newer + taps(filter, 1, inputs);
        newer = (uint32_t)filter->bias + taps(filter, 0, inputs);
    }
    out[(job->length - 1) * along] = output_of(older);
}

CRUMB_SHARED void crumb_dw3_stride_1(const crumb_dw3_job *job)
{
    for (const crumb_dw3_filter *filter = job->filters; filter != job->filters_end; filter++) {
        const uint8_t *in = job->in + (filter - job->filters);
        uint8_t *out = job->out + (filter - job->filters);

        for (uint32_t i = 0; i < job->length; i++)
            job->recent[i] = (uint32_t)in[i * filter->along] << 16;
        /* With no line before, this only fills `recent`, and the next line writes over its output. */
        filter_line(job, filter, in + job->across, out);
        for (uint32_t line = 0; line < job->whole_lines + job->line_after; line++)
            filter_line(job, filter, line < job->whole_lines ? in + (line + 2) * job->across : 0,
                        out + (line + job->line_before) * job->across);
    }
}

CRUMB_SHARED void crumb_dw3_stride_2(const crumb_dw3_job *job)
{
    uint32_t lines = job->line_before + job->whole_lines + job->line_after;

    for (const crumb_dw3_filter *filter = job->filters; filter != job->filters_end; filter++) {
        const uint8_t *in = job->in + (filter - job->filters);
        uint8_t *out = job->out + (filter - job->filters);

        for (uint32_t i = 0; i < lines * job->out_length; i++) {
            uint32_t line = i / job->out_length, total = (uint32_t)filter->bias;
            for (unsigned k = 0; k < 3; k++) {
                uint32_t place = i % job->out_length * 2 + k - job->pad_start;
                if (place >= job->length)
                    continue;
                const uint8_t *b =
                    in + (2 * line + 1 - job->line_before) * job->across + place * filter->along;
                int32_t inputs[3] = {line < job->line_before ? 0 : *(b - job->across), *b,
                                     line < lines - job->line_after ? b[job->across] : 0};
                total += taps(filter, k, inputs);
            }
            out[i * filter->along] = output_of(total);
        }
    }
}

#endif
