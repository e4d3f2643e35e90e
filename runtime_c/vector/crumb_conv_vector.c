#include "crumb_conv_vector.h"

#include <stddef.h>

enum { LANES = CRUMB_VECTOR_LANES, RUN = CRUMB_VECTOR_RUN, PLANE_BYTES = RUN / 8 };

typedef crumb_conv_vector_layer layer_t;

/* Widens one block's codes to their levels; returns the next block's planes. */
static const uint8_t *widen(const layer_t *layer, const uint8_t *planes, crumb_short *restrict levels)
{
    const int16_t *codebook = layer->codebook;
    const int lowest = layer->lowest_level;

    for (size_t done = 0; done < (size_t)layer->block * layer->row; done += RUN, levels += RUN) {
        uint8_t codes[8][PLANE_BYTES] = {{0}};
        for (unsigned bit = 0; bit < layer->bits; bit++, planes += PLANE_BYTES) {
            const uint8_t value = (uint8_t)(1u << bit);
            for (unsigned t = 0; t < 8; t++)
                for (size_t j = 0; j < PLANE_BYTES; j++)
                    codes[t][j] |= (uint8_t)(planes[j] & 1u << t ? value : 0);
        }
        const uint8_t *flat = (const uint8_t *)codes;
        if (codebook) {
            for (size_t i = 0; i < RUN; i++)
                levels[i] = codebook[flat[i]];
        } else {
            for (size_t i = 0; i < RUN; i++)
                levels[i] = (int16_t)(flat[i] + lowest);
        }
    }
    return planes;
}

/* The input pixel under one tap of the window of output pixel (y, x), or null in the padding. */
CRUMB_INLINE const uint8_t *tap(const crumb_geometry *shape, const uint8_t *in, uint32_t y, uint32_t x,
                                uint32_t ky, uint32_t kx)
{
    const uint32_t row = y * shape->stride_h + ky * shape->dilation_h - shape->pad_top;
    const uint32_t column = x * shape->stride_w + kx * shape->dilation_w - shape->pad_left;
    return row < shape->in_h && column < shape->in_w ? in + (row * shape->in_w + column) * shape->in_c : NULL;
}

/* Copies `depth` channels of a window into `patch`, with zeros to the end of the row. Returns their sum. */
static uint32_t gather(const layer_t *layer, const uint8_t *in, uint32_t y, uint32_t x, size_t depth,
                       crumb_short *restrict patch)
{
    const crumb_geometry shape = layer->shape;
    const uint8_t zero = layer->in_zero;
    size_t filled = 0;
    uint32_t sum = 0;

    for (uint32_t ky = 0; ky < shape.kernel_h; ky++) {
        for (uint32_t kx = 0; kx < shape.kernel_w; kx++, filled += depth) {
            /* Whole vectors are copied; the next tap overwrites what is too much. */
            const uint8_t *pixel = tap(&shape, in, y, x, ky, kx);
            for (size_t at = 0; at < depth; at += LANES) {
                int16_t wide[LANES];
                for (size_t i = 0; i < LANES; i++)
                    wide[i] = pixel ? pixel[at + i] : zero;
                for (size_t i = 0; i < LANES; i++)
                    patch[filled + at + i] = wide[i];
            }
        }
    }
    for (size_t i = 0; i < LANES; i++)
        patch[filled + i] = 0;
    for (size_t i = 0, row = layer->row / LANES * LANES; i < row; i++)
        sum += (uint16_t)patch[i];
    return sum;
}

static void multiply_4_rows(const crumb_short *rows, const crumb_short *patch, size_t row,
                            crumb_word *restrict sums)
{
    int32_t a = 0, b = 0, c = 0, d = 0;
    row = row / LANES * LANES; /* tells the compiler that the loop has no remainder */
#ifdef __clang__
#pragma clang loop vectorize_width(16) interleave_count(1)
#endif
    for (size_t i = 0; i < row; i++) {
        a += rows[i] * patch[i];
        b += rows[row + i] * patch[i];
        c += rows[2 * row + i] * patch[i];
        d += rows[3 * row + i] * patch[i];
    }
    sums[0] = (uint32_t)a, sums[1] = (uint32_t)b, sums[2] = (uint32_t)c, sums[3] = (uint32_t)d;
}

/* Adds the residual to `count` totals and stores them from element `index` of the output. */
static void finish(const layer_t *layer, uint8_t *arena, size_t index, crumb_word *restrict totals,
                   size_t count)
{
    const uint32_t factor = (uint32_t)layer->residual_scale, shift = layer->shift;
    const uint8_t *residual = arena + layer->residual + index;
    uint8_t *out = arena + layer->out + index * layer->out_bits / 8;

    if (factor) {
        for (size_t c = 0; c < count; c++)
            totals[c] += factor * residual[c];
    }
    if (layer->out_bits == 8) {
        for (size_t c = 0; c < count; c++)
            crumb_store(out + c, 0, 8, (int32_t)totals[c] >> shift);
    } else {
        for (size_t c = 0; c < count; c++)
            crumb_store(out + 2 * c, 0, 16, (int32_t)totals[c] >> shift);
    }
}

/* Computes channels `first` to `first + count` of every pixel from the levels in scratch. */
static void run_block(const layer_t *layer, uint8_t *arena, const uint8_t *in, size_t first, size_t count)
{
    const crumb_geometry shape = layer->shape;
    const crumb_short *levels = (const crumb_short *)(arena + layer->levels);
    crumb_short *patch = (crumb_short *)(arena + layer->patch);
    crumb_word *sums = (crumb_word *)(arena + layer->sums);
    const int16_t *scales = layer->scales + first, *offsets = layer->offsets + first;
    const int32_t *biases = layer->biases + first;
    const size_t row = layer->row, depth = (size_t)(shape.in_c / layer->groups);

    for (uint32_t y = 0; y < shape.out_h; y++) {
        for (uint32_t x = 0; x < shape.out_w; x++, first += shape.out_c) {
            const uint32_t input_sum = gather(layer, in, y, x, depth, patch);
            for (size_t c = 0; c < count; c += 4)
                multiply_4_rows(levels + c * row, patch, row, sums + c);
            for (size_t c = 0; c < count; c++) {
                const uint32_t sum = sums[c], scale = (uint32_t)scales[c], offset = (uint32_t)offsets[c];
                sums[c] = sum * scale + input_sum * offset + (uint32_t)biases[c];
            }
            finish(layer, arena, first, sums, count);
        }
    }
}

CRUMB_SHARED void crumb_conv_vector(const layer_t *layer, uint8_t *arena)
{
    const size_t depth = (size_t)(layer->shape.in_c / layer->groups);
    const size_t channels = (size_t)(layer->shape.out_c / layer->groups);
    const uint8_t *planes = layer->planes;

    for (size_t group = 0; group < layer->groups; group++) {
        for (size_t done = 0; done < channels; done += layer->block) {
            const size_t left = channels - done;
            planes = widen(layer, planes, (crumb_short *)(arena + layer->levels));
            run_block(layer, arena, arena + layer->in + group * depth, group * channels + done,
                      left < layer->block ? left : layer->block);
        }
    }
}

static void add_products(crumb_word *restrict sums, const crumb_short *weights, const uint8_t *pixel,
                         size_t row)
{
    for (size_t at = 0; at < row; at += LANES)
        for (size_t i = 0; i < LANES; i++)
            sums[at + i] += (uint32_t)(weights[at + i] * pixel[at + i]);
}

CRUMB_SHARED void crumb_depthwise_vector(const layer_t *layer, uint8_t *arena)
{
    const crumb_geometry shape = layer->shape;
    crumb_short *weights = (crumb_short *)(arena + layer->levels);
    crumb_word *sums = (crumb_word *)(arena + layer->sums);
    uint8_t *padding = arena + layer->patch;
    const uint8_t *in = arena + layer->in;
    const int32_t *biases = layer->biases;
    const size_t row = layer->row, channels = shape.out_c;
    size_t index = 0;

    widen(layer, layer->planes, weights);
    for (size_t at = 0; at < layer->block * row; at += row)
        for (size_t c = 0; c < channels; c++)
            weights[at + c] = (int16_t)(weights[at + c] * layer->scales[c] + layer->offsets[c]);
    for (size_t c = 0; c < row; c++)
        padding[c] = layer->in_zero;

    for (uint32_t y = 0; y < shape.out_h; y++) {
        for (uint32_t x = 0; x < shape.out_w; x++, index += channels) {
            const crumb_short *taps = weights;
            for (size_t c = 0; c < channels; c++)
                sums[c] = (uint32_t)biases[c];
            for (uint32_t ky = 0; ky < shape.kernel_h; ky++) {
                for (uint32_t kx = 0; kx < shape.kernel_w; kx++, taps += row) {
                    const uint8_t *pixel = tap(&shape, in, y, x, ky, kx);
                    add_products(sums, taps, pixel ? pixel : padding, row);
                }
            }
            finish(layer, arena, index, sums, channels);
        }
    }
}
