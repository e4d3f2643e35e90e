#include "crumb_strip_im2col.h"

/* The corners of a strip's windows. */
typedef struct {
    uint32_t at[CRUMB_STRIP_PIXELS];
    int32_t top[CRUMB_STRIP_PIXELS], left[CRUMB_STRIP_PIXELS];
    int32_t leftmost, rightmost; /* bounds on `left` */
} windows;

typedef struct {
    int32_t top, bottom, left, right;
} sides;

CRUMB_SHARED void crumb_strip_im2col_pixels(crumb_strip *strip, uint32_t count)
{
    uint32_t pixels[CRUMB_STRIP_PIXELS], at = strip->next.at, step = strip->layer->shape.in_c;

    strip->next.at += count * step;
    CRUMB_UNROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++, at += step)
        pixels[p] = at;
    crumb_strip_append(strip, pixels, 0, strip->quads_left);
}

/* Finds the next `count` windows, and repeats the last for the other pixels. */
static CRUMB_NOINLINE void locate(crumb_strip *strip, uint32_t count, windows *found)
{
    const CRUMB_ROM crumb_geometry *shape = &strip->layer->shape;
    int32_t top = strip->next.top, left = strip->next.left, stride = shape->stride_w;
    int32_t last_left = (shape->out_w - 1) * stride - shape->pad_left;
    uint32_t at = strip->next.at, step = (uint32_t)stride * shape->in_c, p = 0;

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
    strip->next.top = top;
    strip->next.left = left;
    strip->next.at = at;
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

/* Appends one tap, `down` and `across` from the corners, for which some window may be in the padding. */
static CRUMB_NOINLINE void append_edge_tap(crumb_strip *strip, const windows *found, int32_t down,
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
    crumb_strip_append(strip, pixels, offset, layer->depth / 4u);
}

CRUMB_SHARED void crumb_strip_im2col_windows(crumb_strip *strip, uint32_t count)
{
    const CRUMB_ROM crumb_geometry *shape = &strip->layer->shape;
    uint32_t quads = strip->layer->depth / 4u;
    int adjacent = shape->dilation_w == 1 && strip->layer->depth == shape->in_c;
    windows found;

    locate(strip, count, &found);
    for (int32_t ky = 0, down = 0; ky < shape->kernel_h; ky++, down += shape->dilation_h) {
        int rows_inside = found.top[0] + down >= 0 && found.top[CRUMB_STRIP_PIXELS - 1] + down < shape->in_h;
        for (uint32_t kx = 0, taps; kx < shape->kernel_w; kx += taps) {
            int32_t across = (int32_t)kx * shape->dilation_w, room = shape->in_w - found.rightmost - across;
            taps = 1;
            if (!rows_inside || found.leftmost + across < 0 || room <= 0) {
                append_edge_tap(strip, &found, down, across);
                continue;
            }
            if (adjacent)
                taps = crumb_smaller((uint32_t)room, shape->kernel_w - kx);
            crumb_strip_append(strip, found.at, (uint32_t)(down * shape->in_w + across) * shape->in_c,
                               taps * quads);
        }
    }
}

/* Copies one quad of every window, into patches that are `size` apart. */
static CRUMB_NOINLINE void copy_quads(const CRUMB_ROM uint16_t *taps, const uint8_t *const *corners,
                                      uint8_t *to, uint32_t size)
{
    uint32_t a = taps[0], b = taps[1], c = taps[2], d = taps[3];

    CRUMB_UNROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++) {
        const uint8_t *from = corners[p];
        if (p > 0)
            to += size;
        CRUMB_PIN(to);
#ifdef CRUMB_THUMB1 /* which has no register to spare, and gains nothing from loading first */
        to[0] = from[a], to[1] = from[b], to[2] = from[c], to[3] = from[d];
#else
        uint8_t quad[4] = {from[a], from[b], from[c], from[d]};
        to[0] = quad[0], to[1] = quad[1], to[2] = quad[2], to[3] = quad[3];
#endif
    }
}

/* Sets `count` bytes that are `step` apart. */
CRUMB_INLINE void fill(uint8_t *patch, uint32_t at, uint32_t step, uint32_t count, uint8_t value)
{
    CRUMB_ROLLED
    for (uint32_t end = at + count * step; at != end; at += step) {
        CRUMB_PIN(at);
        patch[at] = value;
    }
}

/* How many of a kernel's taps lie within `distance` of its edge. */
CRUMB_INLINE uint32_t taps_within(int32_t distance, uint32_t kernel, int32_t dilation)
{
    uint32_t taps = 0;

    for (; distance > 0; distance -= dilation) {
        CRUMB_PIN(taps);
        taps++;
    }
    return crumb_smaller(taps, kernel);
}

/* Overwrites the taps of a patch that are outside the image, given how far it juts out of each side. */
static CRUMB_NOINLINE void pad_patch(const CRUMB_ROM crumb_strip_layer *layer, const sides *out,
                                     uint8_t *patch)
{
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    uint32_t rows = shape->kernel_h, row = (uint32_t)shape->kernel_w * layer->depth, bytes;
    uint8_t zero = layer->in_zero;

    fill(patch, 0, 1, taps_within(out->top, rows, shape->dilation_h) * row, zero);
    bytes = taps_within(out->bottom, rows, shape->dilation_h) * row;
    fill(patch, rows * row - bytes, 1, bytes, zero);
    for (bytes = taps_within(out->left, shape->kernel_w, shape->dilation_w) * layer->depth; bytes; bytes--)
        fill(patch, bytes - 1, row, rows, zero);
    for (bytes = taps_within(out->right, shape->kernel_w, shape->dilation_w) * layer->depth; bytes; bytes--)
        fill(patch, row - bytes, row, rows, zero);
}

CRUMB_SHARED void crumb_strip_im2col_patches(crumb_strip *strip, uint32_t count)
{
    const CRUMB_ROM crumb_strip_layer *layer = strip->layer;
    const CRUMB_ROM crumb_geometry *shape = &layer->shape;
    int32_t last_top = shape->in_h - 1 - (shape->kernel_h - 1) * shape->dilation_h;
    int32_t last_left = shape->in_w - 1 - (shape->kernel_w - 1) * shape->dilation_w;
    uint32_t size = 4u * layer->quads, inputs = (uint32_t)shape->kernel_h * shape->kernel_w * layer->depth;
    uint32_t real = UINT32_MAX >> 8 * (size - inputs); /* the last quad's bytes that are inputs */
    uint8_t *arena = strip->arena, *patches = arena + layer->spare;
    const uint8_t *corners[CRUMB_STRIP_PIXELS];
    windows found;

    locate(strip, count, &found);
    CRUMB_UNROLLED
    for (uint32_t p = 0, at = layer->spare; p < CRUMB_STRIP_PIXELS; p++, at += size) {
        corners[p] = arena + found.at[p];
        found.at[p] = at;
    }
    for (uint32_t i = 0; i < size; i += 4)
        copy_quads(layer->taps + i, corners, patches + i, size);
    if ((found.top[0] | found.leftmost | (last_top - found.top[CRUMB_STRIP_PIXELS - 1]) |
         (last_left - found.rightmost)) < 0) {
        CRUMB_ROLLED
        for (uint32_t p = 0; p < count; p++) {
            int32_t top = found.top[p], left = found.left[p];
            if ((top | left | (last_top - top) | (last_left - left)) < 0) {
                sides out = {-top, top - last_top, -left, left - last_left};
                pad_patch(layer, &out, patches + p * size);
            }
        }
    }
    CRUMB_UNROLLED
    for (uint32_t p = 0; p < CRUMB_STRIP_PIXELS; p++) {
        patches += size;
        ((crumb_word *)patches)[-1] &= real;
    }
    crumb_strip_append(strip, found.at, 0, layer->quads);
}
