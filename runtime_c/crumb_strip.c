#include "crumb_strip.h"

/* A window's top left corner. It may lie in the padding; its place in the arena then wraps around. */
typedef struct {
    int32_t top, left;
    uint32_t at;
} corner;

/* The eight windows of a strip. A strip at the end of the image repeats its last one. */
typedef struct {
    uint32_t at[CRUMB_STRIP_PIXELS];
    int32_t top[CRUMB_STRIP_PIXELS], left[CRUMB_STRIP_PIXELS];
    int32_t leftmost, rightmost;
} windows;

CRUMB_INLINE uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

/* Feeds the next `quads` quads of each window, which lie in one run of bytes. */
static void feed(crumb_strip *strip, const uint32_t *pixels, uint32_t offset, uint32_t quads)
{
    uint32_t chunk_quads = strip->layer->chunk_quads;

    do {
        uint32_t taken = smaller(quads, chunk_quads - strip->quads);
        strip->spread(strip, pixels, offset, taken);
        offset += 4 * taken;
        quads -= taken;
        strip->quads += taken;
        strip->quads_left -= taken;
        if (strip->quads < chunk_quads && strip->quads_left)
            return;

        strip->consume(strip);
        uint32_t kept = strip->chunk++ ? UINT32_MAX : 0, *sums = strip->output.input_sums;
        CRUMB_UNROLLED
        for (uint32_t pair = 0; pair < CRUMB_STRIP_PAIRS; pair++) {
            uint32_t lanes = strip->pair_sums[pair];
            sums[2 * pair] = (sums[2 * pair] & kept) + (lanes & 0xffff);
            sums[2 * pair + 1] = (sums[2 * pair + 1] & kept) + (lanes >> 16);
            strip->pair_sums[pair] = 0;
            CRUMB_PIN(kept);
        }
        strip->quads = 0;
    } while (quads);
}

/* Finds the next `count` windows, from `next` on. */
static CRUMB_NOINLINE void locate(const CRUMB_ROM crumb_geometry *shape, corner *next, uint32_t count,
                                  windows *found)
{
    int32_t top = next->top, left = next->left, stride = shape->stride_w;
    int32_t last_left = (shape->out_w - 1) * stride - shape->pad_left;
    uint32_t at = next->at, step = (uint32_t)stride * shape->in_c, p = 0;

    CRUMB_ROLLED
    for (; p < count; p++) {
        found->at[p] = at;
        found->top[p] = top;
        found->left[p] = left;
        if (CRUMB_RARELY(left == last_left)) {
            at += (uint32_t)shape->stride_h * shape->in_w * shape->in_c - shape->out_w * step;
            top += shape->stride_h;
            left = -shape->pad_left - stride;
        }
        at += step;
        left += stride;
    }
    next->top = top;
    next->left = left;
    next->at = at;
    CRUMB_ROLLED
    for (; p < CRUMB_STRIP_PIXELS; p++) {
        found->at[p] = found->at[p - 1];
        found->top[p] = found->top[p - 1];
        found->left[p] = found->left[p - 1];
    }
    int one_row = found->top[0] == found->top[CRUMB_STRIP_PIXELS - 1];
    found->leftmost = one_row ? found->left[0] : -shape->pad_left;
    found->rightmost = one_row ? found->left[CRUMB_STRIP_PIXELS - 1] : last_left;
}

/* Feeds one tap, `down` and `across` from the corners, for which some window may be in the padding. */
static CRUMB_NOINLINE void feed_edge_tap(crumb_strip *strip, const windows *found, int32_t down,
                                         int32_t across)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    uint32_t height = layer->shape.in_h, width = layer->shape.in_w, pixels[CRUMB_STRIP_PIXELS];
    uint32_t offset = ((uint32_t)down * width + (uint32_t)across) * layer->shape.in_c;

    CRUMB_UNROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++) {
        int inside = (uint32_t)(found->left[p] + across) < width && (uint32_t)(found->top[p] + down) < height;
        pixels[p] = inside ? found->at[p] : layer->spare - offset;
    }
    feed(strip, pixels, offset, layer->depth / 4u);
}

/* Feeds the windows from where they lie. */
static CRUMB_NOINLINE void feed_in_place(crumb_strip *strip, const windows *found)
{
    const CRUMB_ROM crumb_geometry *shape = &strip->layer->shape;
    uint32_t quads = strip->layer->depth / 4u;
    int adjacent = shape->dilation_w == 1 && strip->layer->depth == shape->in_c;

    for (int32_t ky = 0, down = 0; ky < shape->kernel_h; ky++, down += shape->dilation_h) {
        int rows_inside =
            found->top[0] + down >= 0 && found->top[CRUMB_STRIP_PIXELS - 1] + down < shape->in_h;
        for (int32_t kx = 0, taps; kx < shape->kernel_w; kx += taps) {
            int32_t across = kx * shape->dilation_w, room = shape->in_w - found->rightmost - across;
            taps = 1;
            if (!rows_inside || found->leftmost + across < 0 || room <= 0) {
                feed_edge_tap(strip, found, down, across);
                continue;
            }
            if (adjacent)
                taps = (int32_t)smaller((uint32_t)room, (uint32_t)(shape->kernel_w - kx));
            feed(strip, found->at, (uint32_t)(down * shape->in_w + across) * shape->in_c,
                 (uint32_t)taps * quads);
        }
    }
}

static CRUMB_NOINLINE void copy_inner_window(const CRUMB_ROM uint16_t *tap, const uint8_t *from, uint8_t *to,
                                             const uint8_t *end)
{
    CRUMB_ROLLED
    for (; to != end; to += 4, tap += 4) {
        uint8_t a = from[tap[0]], b = from[tap[1]], c = from[tap[2]], d = from[tap[3]];
        to[0] = a;
        to[1] = b;
        to[2] = c;
        to[3] = d;
    }
}

/* Copies the taps that are inside the image over a patch of padding. */
static CRUMB_NOINLINE void copy_edge_window(const CRUMB_ROM crumb_strip_layer *layer, const uint8_t *arena,
                                            const corner *window, uint8_t *patch)
{
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    uint32_t depth = layer->depth, row = shape->kernel_w * depth, first = 0, end = row;
    uint32_t padding = layer->in_zero * UINT32_C(0x01010101);

    CRUMB_ROLLED
    for (uint32_t quad = layer->quads; quad--;) {
        ((crumb_word *)patch)[quad] = padding;
        CRUMB_PIN(padding);
    }
    for (int32_t x = window->left; x < 0 && first < end; x += shape->dilation_w)
        first += depth;
    for (int32_t x = window->left + (shape->kernel_w - 1) * shape->dilation_w;
         x >= shape->in_w && first < end; x -= shape->dilation_w)
        end -= depth;

    uint32_t at = window->at, y = (uint32_t)window->top;
    for (uint32_t ky = 0; ky < shape->kernel_h; ky++, y += shape->dilation_h, first += row, end += row) {
        const CRUMB_ROM uint16_t *taps = layer->taps;
        if (y >= shape->in_h)
            continue;
        CRUMB_ROLLED
        for (uint32_t i = first; i != end; i++)
            patch[i] = arena[at + taps[i]];
    }
}

/* Feeds windows whose taps are not whole words, through copies. */
static CRUMB_NOINLINE void feed_patches(crumb_strip *strip, const windows *found)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    int32_t last_top = shape->in_h - 1 - (shape->kernel_h - 1) * shape->dilation_h;
    int32_t last_left = shape->in_w - 1 - (shape->kernel_w - 1) * shape->dilation_w;
    uint32_t size = 4u * layer->quads, inputs = (uint32_t)shape->kernel_h * shape->kernel_w * layer->depth;
    uint32_t real = UINT32_MAX >> 8 * (size - inputs); /* the last quad's bytes that are inputs */
    uint32_t patches[CRUMB_STRIP_PIXELS];

    CRUMB_ROLLED
    for (uint32_t p = 0, at = layer->spare; p < CRUMB_STRIP_PIXELS; p++, at += size) {
        int32_t top = found->top[p], left = found->left[p];
        uint8_t *patch = strip->arena + at;
        if ((top | left | (last_top - top) | (last_left - left)) >= 0) {
            copy_inner_window(layer->taps, strip->arena + found->at[p], patch, patch + size);
        } else {
            corner window = {top, left, found->at[p]};
            copy_edge_window(layer, strip->arena, &window, patch);
        }
        *(crumb_word *)(patch + size - 4) &= real;
        patches[p] = at;
    }
    feed(strip, patches, 0, layer->quads);
}

/* Gives each row of the block its factors, corrected for how the method counts. */
static CRUMB_NOINLINE void start_rows(crumb_strip *strip)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    uint8_t *row = strip->arena + layer->rows;
    uint32_t size = strip->output.wide ? sizeof(crumb_wide_row) : sizeof(crumb_narrow_row);

    strip->output.rows = row;
    CRUMB_ROLLED
    for (uint32_t c = strip->first_channel, end = c + strip->channels; c != end; c++, row += size) {
        crumb_channel channel = crumb_channel_at(&layer->channels, c);
        crumb_factors *factors = (crumb_factors *)row;
        uint32_t scale = (uint32_t)channel.scale;
        factors->scale = scale;
        factors->offset = (uint32_t)channel.offset + scale * (uint32_t)layer->origin;
        factors->bias = (uint32_t)channel.bias - scale * layer->excess;
    }
    strip->output.rows_end = row;
}

/* Computes one block of channels, whose input starts at `in`, for every pixel. */
static CRUMB_NOINLINE void run_block(crumb_strip *strip, uint32_t in)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    const CRUMB_ROM uint8_t *weights = strip->weights;
    uint32_t above = ((uint32_t)shape->pad_top * shape->in_w + shape->pad_left) * shape->in_c;
    uint32_t index = strip->first_channel;
    corner next = {-shape->pad_top, -shape->pad_left, in - above};
    windows found;

    start_rows(strip);
    for (uint32_t left = (uint32_t)shape->out_h * shape->out_w, count; left; left -= count) {
        count = smaller(left, CRUMB_STRIP_PIXELS);
        strip->weights = weights;
        strip->chunk = 0;
        strip->quads_left = layer->quads;
        locate(shape, &next, count, &found);
        if (layer->taps)
            feed_patches(strip, &found);
        else
            feed_in_place(strip, &found);

        uint8_t *out = strip->arena + layer->out + index * (layer->out_bits / 8u);
        strip->output.residual = strip->arena + layer->residual + index * (layer->residual_bits / 8u);
        if (count == CRUMB_STRIP_PIXELS && layer->write)
            layer->write(&strip->output, out);
        else
            crumb_strip_output_any(&strip->output, out, count);
        index += CRUMB_STRIP_PIXELS * (uint32_t)shape->out_c;
    }
}

CRUMB_SHARED void crumb_strip_run(crumb_strip *strip)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    uint32_t in = layer->in, padding = layer->in_zero * UINT32_C(0x01010101), zero = 0;

    strip->weights = layer->weights;
    strip->quads = 0;
    strip->output.pitch = layer->shape.out_c;
    strip->output.shift = layer->shift;
    strip->output.residual_scale = (uint32_t)layer->residual_scale;
    strip->output.out_bits = layer->out_bits;
    strip->output.residual_bits = layer->residual_bits;
    CRUMB_ROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++) {
        strip->pair_sums[p / 2] = strip->output.input_sums[p] = zero;
        CRUMB_PIN(zero);
    }
    CRUMB_ROLLED
    for (uint32_t quad = layer->depth / 4u; quad--;) {
        ((crumb_word *)(strip->arena + layer->spare))[quad] = padding;
        CRUMB_PIN(padding);
    }

    for (uint32_t first = 0; first < layer->shape.out_c; first += layer->block_channels) {
        strip->first_channel = first;
        strip->channels = smaller(layer->block_channels, layer->shape.out_c - first);
        run_block(strip, in);
        if (layer->depth < layer->shape.in_c)
            in += layer->depth;
    }
}
