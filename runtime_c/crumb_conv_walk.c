#include "crumb_conv_walk.h"

/* A window's top left corner, which may lie in the padding. */
typedef struct {
    int32_t top, left;
} corner;

CRUMB_INLINE corner first_corner(const crumb_geometry *shape)
{
    corner first = {-(int32_t)shape->pad_top, -(int32_t)shape->pad_left};
    return first;
}

CRUMB_INLINE corner next_corner(const crumb_geometry *shape, corner at)
{
    at.left += shape->stride_w;
    if (CRUMB_RARELY(at.left + shape->pad_left == shape->out_w * shape->stride_w))
        at.left = -(int32_t)shape->pad_left, at.top += shape->stride_h;
    return at;
}

/* The distance of a pixel from the image's first. */
CRUMB_INLINE int32_t offset_of(const crumb_geometry *shape, int32_t y, int32_t x)
{
    return (y * shape->in_w + x) * shape->in_c;
}

/* In how many places along one axis a window lies wholly inside the image. */
CRUMB_INLINE uint32_t inner_places(int32_t size, int32_t kernel, int32_t dilation)
{
    int32_t places = size - (kernel - 1) * dilation;
    return places > 0 ? (uint32_t)places : 0;
}

/* ---- A word at a time ---- */

CRUMB_INLINE uint32_t widen_word(crumb_quad *quad, unsigned p, uint32_t word, uint32_t load)
{
    quad->pair[0][p] = crumb_even_bytes(word);
    quad->pair[1][p] = crumb_odd_bytes(word);
    return quad->load[p] = crumb_add_distances(load, word, 0);
}

/* Fills the quads up to `end` from three runs of inputs, and continues their loads. */
CRUMB_INLINE void widen(crumb_quad *quad, const crumb_quad *end, const uint8_t *a, const uint8_t *b,
                        const uint8_t *c, uint32_t loads[CRUMB_TILE_PIXELS])
{
    CRUMB_ROLLED
    do {
        uint32_t first = *(const crumb_word *)a, second = *(const crumb_word *)b,
                 third = *(const crumb_word *)c;
        a += 4, b += 4, c += 4;
        CRUMB_LOADED(first, second, third);
        loads[0] = widen_word(quad, 0, first, loads[0]);
        loads[1] = widen_word(quad, 1, second, loads[1]);
        loads[2] = widen_word(quad, 2, third, loads[2]);
        quad++;
        CRUMB_PIN(quad);
    } while (quad != end);
}

CRUMB_SHARED void crumb_walk_pixels(crumb_conv_run *run)
{
    const crumb_geometry *shape = &run->layer->shape;
    const uint8_t *in = run->in;
    uint32_t first = 0, left = (uint32_t)shape->out_h * shape->out_w;

    CRUMB_ROLLED
    for (; left; left -= 3, in += 3 * shape->in_c, first += 3u * shape->out_c) {
        const uint8_t *second = in + shape->in_c, *third = second + shape->in_c;
        uint32_t loads[CRUMB_TILE_PIXELS] = {0, 0, 0};

        if (CRUMB_RARELY(left < 3))
            third = in, second = left == 2 ? second : in;
        widen(run->quads, run->quads + run->layer->quads, in, second, third, loads);
        if (CRUMB_RARELY(left < 3)) {
            crumb_run_tile(run, first, left);
            return;
        }
        if (CRUMB_RARELY(loads[0] >= run->quick || loads[1] >= run->quick || loads[2] >= run->quick))
            crumb_run_tile(run, first, 3);
        else
            crumb_finish_tile(run, first, loads[0], loads[1], loads[2]);
    }
}

/* The pixel under a tap, or the padding. */
CRUMB_INLINE const uint8_t *source_of(const crumb_conv_run *run, corner at, int32_t down, int32_t across)
{
    const crumb_geometry *shape = &run->layer->shape;
    int32_t y = at.top + down, x = at.left + across;

    if (CRUMB_RARELY((uint32_t)y >= shape->in_h || (uint32_t)x >= shape->in_w))
        return (const uint8_t *)run->spare;
    return run->in + offset_of(shape, y, x);
}

/* Widens three windows, `taps` pixels of a row at a time. */
static CRUMB_NOINLINE void widen_windows(const crumb_conv_run *run, const corner *at, uint32_t taps)
{
    const crumb_geometry *shape = &run->layer->shape;
    crumb_quad *quad = run->quads;
    uint32_t loads[CRUMB_TILE_PIXELS] = {0, 0, 0}, quads = taps * run->layer->depth / 4;

    CRUMB_ROLLED
    for (int32_t ky = 0; ky < shape->kernel_h; ky++) {
        CRUMB_ROLLED
        for (int32_t kx = 0; kx < shape->kernel_w; kx += (int32_t)taps, quad += quads) {
            int32_t down = ky * shape->dilation_h, across = kx * shape->dilation_w;
            widen(quad, quad + quads, source_of(run, at[0], down, across),
                  source_of(run, at[1], down, across), source_of(run, at[2], down, across), loads);
        }
    }
}

CRUMB_SHARED void crumb_walk_words(crumb_conv_run *run)
{
    const crumb_conv_dual_layer *layer = run->layer;
    const crumb_geometry *shape = &layer->shape;
    int rows_are_runs = shape->dilation_w == 1 && layer->depth == shape->in_c;
    uint32_t columns = rows_are_runs ? inner_places(shape->in_w, shape->kernel_w, 1) : 0;
    uint32_t first = 0, left = (uint32_t)shape->out_h * shape->out_w;
    corner next = first_corner(shape), at[CRUMB_TILE_PIXELS];

    CRUMB_ROLLED
    for (uint32_t i = shape->kernel_w * (layer->depth / 4u); i--;) {
        run->spare[i] = layer->in_zero * 0x01010101u;
        CRUMB_PIN(i);
    }
    CRUMB_ROLLED
    do {
        uint32_t count = left < 3 ? left : 3, taps = shape->kernel_w;
        CRUMB_ROLLED
        for (uint32_t p = 0; p < CRUMB_TILE_PIXELS; p++) {
            at[p] = p < count ? next : at[0];
            taps = (uint32_t)at[p].left < columns ? taps : 1;
            next = next_corner(shape, next);
        }
        widen_windows(run, at, taps);
        crumb_run_tile(run, first, count);
        first += 3u * shape->out_c, left -= count;
    } while (left);
}

/* ---- A byte at a time ---- */

static void list_taps(const crumb_conv_dual_layer *layer, crumb_tap *taps)
{
    const crumb_geometry *shape = &layer->shape;
    int32_t ky = 0, kx = 0, c = 0;

    CRUMB_ROLLED
    for (uint32_t i = 0; i < 4u * layer->quads; i++) {
        int repeat = ky == shape->kernel_h;
        taps[i].from =
            (uint16_t)(repeat ? 0 : offset_of(shape, ky * shape->dilation_h, kx * shape->dilation_w) + c);
        taps[i].to = (uint16_t)(i / 4 * sizeof(crumb_quad) + (i % 2 + 1) * 4 * CRUMB_TILE_PIXELS + (i & 2));
        if (!repeat && ++c == layer->depth && (c = 0, ++kx == shape->kernel_w))
            kx = 0, ky++;
    }
}

/* How many of a window's first taps lie before `edge`, along one axis. */
CRUMB_INLINE int32_t taps_before(int32_t edge, int32_t start, int32_t kernel, int32_t dilation)
{
    int32_t taps = (edge - start + dilation - 1) / dilation;
    return taps < 0 ? 0 : taps < kernel ? taps : kernel;
}

/* Gathers pixel p of the tile, whose window touches the padding. */
static CRUMB_NOINLINE void gather_edge(const crumb_conv_run *run, corner at, uint32_t p)
{
    const crumb_conv_dual_layer *layer = run->layer;
    const crumb_geometry *shape = &layer->shape;
    int32_t top = taps_before(0, at.top, shape->kernel_h, shape->dilation_h),
            rows = taps_before(shape->in_h, at.top, shape->kernel_h, shape->dilation_h) - top,
            left = taps_before(0, at.left, shape->kernel_w, shape->dilation_w),
            length =
                (taps_before(shape->in_w, at.left, shape->kernel_w, shape->dilation_w) - left) * layer->depth;
    uint32_t sum = layer->in_zero * (4u * layer->quads - (uint32_t)(rows * length));
    int32_t row = (top * shape->kernel_w + left) * layer->depth, pitch = shape->kernel_w * layer->depth;
    int32_t origin = offset_of(shape, at.top, at.left);
    const uint8_t *in = run->in;
    uint8_t *to = (uint8_t *)run->quads + 4 * p;
    crumb_quad *quad = run->quads, *end = quad + layer->quads;

    CRUMB_ROLLED
    for (uint32_t padding = crumb_twice(layer->in_zero); quad != end; quad++)
        quad->pair[0][p] = quad->pair[1][p] = padding;
    CRUMB_ROLLED
    for (rows = length ? rows : 0; rows; rows--, row += pitch) {
        const crumb_tap *tap = (const crumb_tap *)run->spare + row, *last = tap + length;
        CRUMB_ROLLED
        do {
            uint8_t value = in[origin + tap->from];
            *(crumb_short *)(to + tap->to) = value;
            sum += value;
        } while (++tap != last);
    }
    end[-1].load[p] = sum;
}

/* Gathers a tile of any kind, and returns the corner that follows it. */
static CRUMB_NOINLINE corner gather_tile(const crumb_conv_run *run, corner next, uint32_t count,
                                         uint32_t rows, uint32_t columns)
{
    const crumb_geometry *shape = &run->layer->shape;
    const uint8_t *sources[CRUMB_TILE_PIXELS];
    corner at[CRUMB_TILE_PIXELS];
    uint32_t edges = 0;

    CRUMB_ROLLED
    for (uint32_t p = 0; p < CRUMB_TILE_PIXELS; p++) {
        at[p] = p < count ? next : at[0];
        int inner = (uint32_t)at[p].top < rows && (uint32_t)at[p].left < columns;
        sources[p] = run->in + (inner ? offset_of(shape, at[p].top, at[p].left) : 0);
        edges |= (uint32_t)!inner << p;
        next = next_corner(shape, next);
    }
    if (edges != 7)
        crumb_gather(run->quads, run->quads + run->layer->quads, (const crumb_tap *)run->spare, sources);
    CRUMB_ROLLED
    for (uint32_t p = 0; edges; p++, edges >>= 1)
        if (edges & 1)
            gather_edge(run, at[p], p);
    return next;
}

CRUMB_SHARED void crumb_walk_bytes(crumb_conv_run *run)
{
    const crumb_conv_dual_layer *layer = run->layer;
    const crumb_geometry *shape = &layer->shape;
    const crumb_quad *last = run->quads + layer->quads - 1;
    uint32_t rows = inner_places(shape->in_h, shape->kernel_h, shape->dilation_h);
    uint32_t columns = inner_places(shape->in_w, shape->kernel_w, shape->dilation_w);
    uint32_t first = 0, left = (uint32_t)shape->out_h * shape->out_w;
    corner next = first_corner(shape);

    list_taps(layer, (crumb_tap *)run->spare);
    CRUMB_ROLLED
    do {
        uint32_t count = left < 3 ? left : 3;
        /* Most tiles lie inside the image, and so does the pixel after them in their row. */
        if ((uint32_t)next.top < rows && next.left >= 0 &&
            (uint32_t)(next.left + 3 * shape->stride_w) < columns) {
            const uint8_t *sources[CRUMB_TILE_PIXELS];
            sources[0] = run->in + offset_of(shape, next.top, next.left);
            sources[1] = sources[0] + shape->stride_w * shape->in_c;
            sources[2] = sources[1] + shape->stride_w * shape->in_c;
            next.left += 3 * shape->stride_w;
            crumb_gather(run->quads, last + 1, (const crumb_tap *)run->spare, sources);
        } else {
            next = gather_tile(run, next, count, rows, columns);
        }
        if (run->quick == ~0u && count == 3)
            crumb_finish_tile(run, first, crumb_window_sum(layer, last, 0, last->load[0]),
                              crumb_window_sum(layer, last, 1, last->load[1]),
                              crumb_window_sum(layer, last, 2, last->load[2]));
        else
            crumb_run_tile(run, first, count);
        first += 3u * shape->out_c, left -= count;
    } while (left);
}
