#include "crumb_conv_small.h"
#include "crumb_arch.h"

/* Without a multiplier, this takes longer the more bits `count` has. */
CRUMB_INLINE uint32_t times(uint32_t value, uint32_t count)
{
#ifdef __AVR_HAVE_MUL__
    return value * count;
#else
    uint32_t product = 0;

    for (; count; count >>= 1, value <<= 1) {
        if (count & 1)
            product += value;
    }
    return product;
#endif
}

/* Input number `bit`, if a byte of a plane has that bit set. */
CRUMB_INLINE unsigned add_if_set(unsigned sum, uint8_t byte, const uint8_t *in, unsigned bit)
{
    return byte & 1u << bit ? sum + in[bit] : sum;
}

CRUMB_SHARED uint32_t crumb_small_dot_planes(const CRUMB_ROM crumb_conv_small_layer *layer,
                                             const CRUMB_ROM uint8_t *row, const uint8_t *patch)
{
    unsigned bytes = (layer->inputs + 7u) / 8;
    uint32_t total = 0;

    for (uint_fast8_t plane = layer->bits; plane; plane--) {
        const CRUMB_ROM uint8_t *end = row + bytes;
        total <<= 1;
        /* The bits past the last input are 0, so nothing past the patch is read. */
        for (const uint8_t *in = patch;; in += 8) {
            uint8_t byte = *row++;
            unsigned sum = add_if_set(0, byte, in, 0);
            sum = add_if_set(sum, byte, in, 1);
            sum = add_if_set(sum, byte, in, 2);
            sum = add_if_set(sum, byte, in, 3);
            sum = add_if_set(sum, byte, in, 4);
            sum = add_if_set(sum, byte, in, 5);
            sum = add_if_set(sum, byte, in, 6);
            total += add_if_set(sum, byte, in, 7);
            if (row == end)
                break;
        }
    }
    return total;
}

CRUMB_SHARED uint32_t crumb_small_dot_bytes(const CRUMB_ROM crumb_conv_small_layer *layer,
                                            const CRUMB_ROM uint8_t *row, const uint8_t *patch)
{
    uint32_t total = 0;

    for (const uint8_t *end = patch + layer->inputs; patch != end; patch++, row++)
        total += (uint16_t)times(*row, *patch);
    return total;
}

CRUMB_SHARED uint32_t crumb_small_dot_coded(const CRUMB_ROM crumb_conv_small_layer *layer,
                                            const CRUMB_ROM uint8_t *row, const uint8_t *patch)
{
    const CRUMB_ROM uint16_t *rises = layer->rises;
    unsigned bits = layer->bits, mask = (1u << bits) - 1, held = 0, count = 0;
    uint32_t total = 0;

    for (const uint8_t *end = patch + layer->inputs; patch != end; patch++, held >>= bits, count -= bits) {
        if (count < bits) {
            held |= (unsigned)*row++ << count;
            count += 8;
        }
        if (*patch)
            total += times(rises[held & mask], *patch);
    }
    return total;
}

/* Copies the window whose corner is at `top + left`, for the group whose channels start at `in`. */
static CRUMB_NOINLINE void copy_window(const CRUMB_ROM crumb_conv_small_layer *layer, const uint8_t *in,
                                       int top, int left, uint8_t *patch)
{
    int bottom = top + (int)layer->down.span, right = left + (int)layer->across.span;

    for (int y = top; y != bottom; y += (int)layer->down.tap) {
        for (int x = left; x != right; x += (int)layer->across.tap) {
            int inside =
                (unsigned)y < (unsigned)layer->down.size && (unsigned)x < (unsigned)layer->across.size;
            for (int at = y + x, end = at + (int)layer->depth; at != end; at++)
                *patch++ = inside ? in[at] : layer->in_zero;
        }
    }
}

static CRUMB_NOINLINE uint32_t multiply(int32_t value, uint32_t count)
{
    return times((uint32_t)value, count);
}

/* Where the next output's weights, record and place are. */
typedef struct {
    const CRUMB_ROM uint8_t *row;
    const CRUMB_ROM crumb_channel *channel;
    unsigned index;
} cursor;

/* Computes one group's outputs from its patch. */
static CRUMB_NOINLINE void run_group(const CRUMB_ROM crumb_conv_small_layer *layer, uint8_t *arena,
                                     const uint8_t *patch, cursor *next)
{
    uint32_t inputs = 0;

    for (unsigned i = 0; i < layer->inputs; i++)
        inputs += patch[i];
    uint32_t common = multiply(layer->lowest, inputs);
    for (unsigned left = layer->group_channels; left; left--, next->channel++, next->index++) {
        uint32_t products = layer->dot(layer, next->row, patch) + common;
        uint32_t total = (uint32_t)next->channel->bias + multiply(next->channel->offset, inputs);
        total += multiply((int32_t)products, (uint32_t)next->channel->scale);
        if (layer->residual_bits)
            total += multiply(crumb_load(arena + layer->residual, next->index, layer->residual_bits),
                              (uint32_t)layer->residual_scale);
        crumb_store(arena + layer->out, next->index, layer->out_bits, (int32_t)total >> layer->shift);
        next->row += layer->row_bytes;
    }
}

CRUMB_SHARED void crumb_conv_small(const CRUMB_ROM crumb_conv_small_layer *layer, uint8_t *arena)
{
    cursor next;

    next.index = 0;
    for (int top = (int)layer->down.first; top != layer->down.end; top += (int)layer->down.stride) {
        for (int left = (int)layer->across.first; left != layer->across.end;
             left += (int)layer->across.stride) {
            const uint8_t *in = arena + layer->in;
            next.row = layer->weights;
            next.channel = layer->channels;
            for (unsigned groups = layer->groups; groups; groups--, in += layer->depth) {
                if (layer->copies)
                    copy_window(layer, in, top, left, arena + layer->patch);
                run_group(layer, arena, layer->copies ? arena + layer->patch : in + top + left, &next);
            }
        }
    }
}
