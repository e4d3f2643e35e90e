#include "crumb_depthwise_dual.h"

/* Unpacks the filters of the channels from `first` up to `end`. `levels` has room for one channel's. */
static CRUMB_NOINLINE void unpack_filters(const crumb_depthwise_dual_layer *layer, uint32_t first,
                                          uint32_t end, crumb_word *filters, crumb_short *levels)
{
    uint32_t count = (uint32_t)layer->shape.kernel_h * layer->shape.kernel_w;

    CRUMB_ROLLED
    for (uint32_t c = first; c < end; c++) {
        crumb_channel channel = crumb_channel_at(&layer->channels, c);
        crumb_word *to = filters + (c - first) / 4 * (4 + 2u * layer->taps) + c % 4;
        const crumb_short *level = levels;

        crumb_widen_codes(&layer->codes, c * count, count, levels);
        *to = (uint32_t)channel.bias;
        CRUMB_ROLLED
        for (; level + 1 < levels + count; level += 2) {
            to += 4;
            *to = (uint16_t)(level[0] * channel.scale + channel.offset) |
                  (uint32_t)(level[1] * channel.scale + channel.offset) << 16;
        }
        if (count % 2)
            to[4] = (uint16_t)(level[0] * channel.scale + channel.offset);
    }
}

/* Lists the taps of the window at (top, left), as distances from the input. A tap outside the image gets
 * the distance `padding`. */
static CRUMB_NOINLINE void list_taps(const crumb_geometry *shape, int32_t top, int32_t left, uint32_t padding,
                                     crumb_word *tap)
{
    CRUMB_ROLLED
    for (int32_t ky = 0, y = top; ky < shape->kernel_h; ky++, y += shape->dilation_h) {
        uint32_t width = (uint32_t)y < shape->in_h ? shape->in_w : 0, row = (uint32_t)y * shape->in_w;
        CRUMB_ROLLED
        for (uint32_t kx = 0, x = (uint32_t)left; kx < shape->kernel_w; kx++, x += shape->dilation_w)
            *tap++ = x < width ? (row + x) * shape->in_c : padding;
    }
}

/* One pass over the image, for `count` channels. */
CRUMB_INLINE void run_pass(const crumb_geometry *shape, crumb_window_job *job, const uint8_t *in,
                           uint32_t count, uint32_t padding)
{
    int32_t last_top = shape->in_h - 1 - (shape->kernel_h - 1) * shape->dilation_h;
    int32_t last_left = shape->in_w - 1 - (shape->kernel_w - 1) * shape->dilation_w;
    int32_t listed = -1; /* the pixel at the corner of the listed window, if that is all inside the image */

    CRUMB_ROLLED
    for (int32_t y = 0, top = -shape->pad_top; y < shape->out_h; y++, top += shape->stride_h) {
        CRUMB_ROLLED
        for (int32_t x = 0, left = -shape->pad_left; x < shape->out_w; x++, left += shape->stride_w) {
            int32_t corner =
                (top | left | (last_top - top) | (last_left - left)) < 0 ? -1 : top * shape->in_w + left;

            if ((corner | listed) < 0) {
                list_taps(shape, top, left, padding, (crumb_word *)job->taps);
                listed = corner;
            }
            job->in = in + (corner - listed) * shape->in_c;
            job->out_end = job->out + count;
            crumb_filter_window(job);
            job->out += shape->in_c;
        }
    }
}

CRUMB_SHARED void crumb_depthwise_dual(const crumb_depthwise_dual_layer *layer, uint8_t *arena)
{
    crumb_word *filters = (crumb_word *)(arena + layer->scratch),
               *taps = filters + layer->block * (1 + layer->taps / 2u);
    crumb_word *padding = taps + layer->taps;
    crumb_window_job job;

    job.filters = filters;
    job.taps = taps;
    job.taps_end = padding;
    job.shift = layer->shift;
    CRUMB_ROLLED
    for (uint32_t i = 0; i < layer->block / 4u; i++) {
        padding[i] = layer->in_zero * 0x01010101u;
        CRUMB_PIN(i);
    }
    CRUMB_ROLLED
    for (uint32_t c = 0; c < layer->shape.in_c; c += layer->block) {
        uint32_t count = layer->shape.in_c - c < layer->block ? layer->shape.in_c - c : layer->block;
        const uint8_t *in = arena + layer->in + c;

        unpack_filters(layer, c, c + count, filters, (crumb_short *)taps);
        taps[layer->taps - 1] = 0; /* an odd window's extra tap has no weight, and may read any pixel */
        job.out = arena + layer->out + c;
        run_pass(&layer->shape, &job, in, count, (uint32_t)((const uint8_t *)padding - in));
    }
}

#ifndef CRUMB_ARM_DSP

/* The portable twin of crumb_depthwise_dual_arm.S. */
CRUMB_SHARED void crumb_filter_window(const crumb_window_job *job)
{
    uint32_t pairs = (uint32_t)(job->taps_end - job->taps) / 2;

    for (uint32_t c = 0; c < (uint32_t)(job->out_end - job->out); c++) {
        const crumb_word *filter = job->filters + c / 4 * 4 * (pairs + 1) + c % 4;
        const uint8_t *in = job->in + c;
        uint32_t total = filter[0];

        for (uint32_t i = 0; i < pairs; i++) {
            uint32_t inputs = in[(int32_t)job->taps[2 * i]] | (uint32_t)in[(int32_t)job->taps[2 * i + 1]]
                                                                  << 16;
            total = crumb_add_products(total, inputs, filter[4 * (i + 1)]);
        }
        job->out[c] = (uint8_t)crumb_saturate_8((int32_t)total >> job->shift);
    }
}

#endif
