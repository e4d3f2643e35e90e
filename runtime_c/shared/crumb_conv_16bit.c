#include "crumb_conv_16bit.h"
#include "crumb_pairs.h"

enum { MOST_PIXELS = 4 };

/* The codes that are still to be read. */
typedef struct {
    const CRUMB_ROM uint8_t *next;
    uint32_t held, held_bits;
} code_stream;

/* Copies a pixel's window, from the channel at `in` on, to every `step`th value. Returns the window's sum. */
static CRUMB_NOINLINE int64_t copy_window(const CRUMB_ROM crumb_conv_general_layer *layer,
                                          const crumb_short *in, uint32_t pixel, crumb_short *to,
                                          uint32_t step)
{
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    uint32_t depth = (uint32_t)shape->in_c / layer->groups;
    uint32_t top = pixel / shape->out_w * shape->stride_h - shape->pad_top;
    uint32_t left = pixel % shape->out_w * shape->stride_w - shape->pad_left;
    int64_t total = 0;

    for (uint32_t ky = 0, y = top; ky < shape->kernel_h; ky++, y += shape->dilation_h) {
        for (uint32_t kx = 0, x = left; kx < shape->kernel_w; kx++, x += shape->dilation_w) {
            int inside = y < shape->in_h && x < shape->in_w;
            const crumb_short *from = inside ? in + (y * shape->in_w + x) * shape->in_c : &layer->in_zero;
            int32_t sum = 0;
            CRUMB_ROLLED
            for (uint32_t i = depth; i; i--, from += inside, to += step)
                sum += *to = *from;
            total += sum;
        }
    }
    return total;
}

/* Adds the next `count` levels times the patches to each pixel's total. */
CRUMB_INLINE void add_products(const CRUMB_ROM crumb_conv_general_layer *layer, code_stream *codes,
                               const crumb_short *patches, uint32_t count, int64_t *totals, uint32_t pixels)
{
    const CRUMB_ROM int16_t *codebook = layer->codebook;
    uint32_t bits = layer->bits, mask = (1u << bits) - 1, held = codes->held, held_bits = codes->held_bits;
    int32_t sums[MOST_PIXELS] = {0, 0, 0, 0};

    CRUMB_ROLLED
    for (const crumb_short *end = patches + count * pixels; patches != end; patches += pixels) {
        if (held_bits < bits) {
            held |= (uint32_t)*codes->next++ << held_bits;
            held_bits += 8;
        }
        int32_t level = codebook[held & mask];
        held >>= bits;
        held_bits -= bits;
        CRUMB_UNROLLED
        for (uint32_t p = 0; p < pixels; p++)
            sums[p] += level * patches[p];
    }
    codes->held = held;
    codes->held_bits = held_bits;
    CRUMB_UNROLLED
    for (uint32_t p = 0; p < pixels; p++)
        totals[p] += sums[p];
}

/* sum(level * a) of the next channel, for each pixel. */
static CRUMB_NOINLINE void filter(const CRUMB_ROM crumb_conv_16bit_layer *layer, code_stream *codes,
                                  const crumb_short *patches, uint32_t inputs, int64_t *totals)
{
    for (uint32_t p = 0; p < layer->pixels; p++) {
        totals[p] = 0;
        CRUMB_PIN(p);
    }
    for (uint32_t count; inputs; inputs -= count, patches += count * layer->pixels) {
        count = crumb_smaller(inputs, layer->run);
        if (layer->pixels == 1)
            add_products(&layer->general, codes, patches, count, totals, 1);
        else
            add_products(&layer->general, codes, patches, count, totals, MOST_PIXELS);
    }
}

static void write_output(const CRUMB_ROM crumb_conv_general_layer *layer, uint8_t *arena, uint32_t index,
                         int64_t total)
{
    if (layer->residual_scale)
        total +=
            (int64_t)layer->residual_scale * crumb_load(arena + layer->residual, index, layer->residual_bits);
    total >>= layer->shift;
    if (total != (int32_t)total)
        total = total < 0 ? INT32_MIN : INT32_MAX;
    crumb_store(arena + layer->out, index, layer->out_bits, (int32_t)total);
}

CRUMB_SHARED void crumb_conv_16bit(const CRUMB_ROM crumb_conv_16bit_layer *layer, uint8_t *arena)
{
    const CRUMB_ROM crumb_conv_general_layer *general = &layer->general;
    const CRUMB_ROM crumb_geometry *shape = &general->shape;
    uint32_t depth = (uint32_t)shape->in_c / general->groups,
             channels = (uint32_t)shape->out_c / general->groups;
    uint32_t inputs = depth * shape->kernel_h * shape->kernel_w,
             pixels = (uint32_t)shape->out_h * shape->out_w;
    crumb_short *patches = (crumb_short *)(arena + layer->patches);

    for (uint32_t first = 0; first < pixels; first += layer->pixels) {
        const crumb_short *in = (const crumb_short *)(arena + general->in);
        uint32_t count = crumb_smaller(pixels - first, layer->pixels);
        code_stream codes = {general->codes, 0, 0};
        for (uint32_t c = 0; c < shape->out_c; in += depth) {
            int64_t input_sums[MOST_PIXELS], products[MOST_PIXELS];
            for (uint32_t p = 0; p < count; p++)
                input_sums[p] = copy_window(general, in, first + p, patches + p, layer->pixels);
            for (uint32_t end = c + channels; c < end; c++) {
                filter(layer, &codes, patches, inputs, products);
                for (uint32_t p = 0; p < count; p++)
                    write_output(general, arena, (first + p) * shape->out_c + c,
                                 products[p] * general->scales[c] + input_sums[p] * general->offsets[c] +
                                     general->biases[c]);
            }
        }
    }
}
