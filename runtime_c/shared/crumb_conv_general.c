#include "crumb_conv_general.h"

static int32_t level_at(const CRUMB_ROM crumb_conv_general_layer *layer, uint32_t bit)
{
    const CRUMB_ROM uint8_t *at = layer->codes + bit / 8;
    uint32_t pair = at[0] | (uint32_t)at[1] << 8;
    return layer->codebook[pair >> bit % 8 & ((1u << layer->bits) - 1)];
}

/* One channel's weights times the window whose top left corner is (top, left). */
static int64_t filter(const CRUMB_ROM crumb_conv_general_layer *layer, const uint8_t *in, int32_t top,
                      int32_t left, uint32_t channel)
{
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    uint32_t depth = (uint32_t)shape->in_c / layer->groups;
    uint32_t first = channel / ((uint32_t)shape->out_c / layer->groups) * depth;
    uint32_t bit = channel * shape->kernel_h * shape->kernel_w * depth * layer->bits;
    int64_t products = 0, inputs = 0;

    for (int32_t ky = 0; ky < shape->kernel_h; ky++) {
        for (int32_t kx = 0; kx < shape->kernel_w; kx++) {
            uint32_t y = (uint32_t)(top + ky * shape->dilation_h),
                     x = (uint32_t)(left + kx * shape->dilation_w);
            uint32_t pixel = (y * shape->in_w + x) * shape->in_c + first;
            int inside = y < shape->in_h && x < shape->in_w;
            for (uint32_t i = 0; i < depth; i++, bit += layer->bits) {
                int32_t value = inside ? crumb_load(in, pixel + i, layer->in_bits) : layer->in_zero;
                products += level_at(layer, bit) * value;
                inputs += value;
            }
        }
    }
    return products * layer->scales[channel] + inputs * layer->offsets[channel];
}

CRUMB_SHARED void crumb_conv_general(const CRUMB_ROM crumb_conv_general_layer *layer, uint8_t *arena)
{
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    uint32_t index = 0;

    for (int32_t y = 0; y < shape->out_h; y++) {
        for (int32_t x = 0; x < shape->out_w; x++) {
            int32_t top = y * shape->stride_h - shape->pad_top, left = x * shape->stride_w - shape->pad_left;
            for (uint32_t c = 0; c < shape->out_c; c++, index++) {
                int64_t total = filter(layer, arena + layer->in, top, left, c) + layer->biases[c];
                if (layer->residual_scale)
                    total += (int64_t)layer->residual_scale *
                             crumb_load(arena + layer->residual, index, layer->residual_bits);
                total >>= layer->shift;
                crumb_store(arena + layer->out, index, layer->out_bits,
                            total < INT16_MIN   ? INT16_MIN
                            : total > INT16_MAX ? INT16_MAX
                                                : (int32_t)total);
            }
        }
    }
}
