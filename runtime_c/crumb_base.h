/* Types and helpers that every kernel shares.
 *
 * A layer is a const record and a function `void f(const record *, uint8_t *arena)`. Records refer to
 * tensors by their byte offsets into the arena, which is word-aligned. Tensors are row-major, with the
 * channels last, and hold uint8_t or int16_t. The runtime assumes a little-endian core whose right shift
 * of a negative number is arithmetic. */
#ifndef CRUMB_BASE_H
#define CRUMB_BASE_H

#include <stdint.h>

#ifdef __GNUC__
#define CRUMB_INLINE static inline __attribute__((always_inline, unused))
#define CRUMB_MAY_ALIAS __attribute__((may_alias))
#else
#define CRUMB_INLINE static inline
#define CRUMB_MAY_ALIAS
#endif

/* Views of the arena, whose bytes hold different types as a model runs. */
typedef uint32_t CRUMB_MAY_ALIAS crumb_word;
typedef int16_t CRUMB_MAY_ALIAS crumb_short;

/* How windows slide over an image. */
typedef struct {
    uint16_t in_h, in_w, in_c, out_h, out_w, out_c;
    uint16_t kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, pad_top, pad_left;
} crumb_geometry;

/* Element `index` of a tensor of 8 or 16 bits. */
CRUMB_INLINE int32_t crumb_load(const uint8_t *tensor, uint32_t index, unsigned bits)
{
    return bits == 8 ? tensor[index] : ((const crumb_short *)tensor)[index];
}

/* Stores `value` as element `index` of a tensor of 8 or 16 bits, saturating it. */
CRUMB_INLINE void crumb_store(uint8_t *tensor, uint32_t index, unsigned bits, int32_t value)
{
    if (bits == 8)
        tensor[index] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
    else
        ((crumb_short *)tensor)[index] = (int16_t)(value < -32768 ? -32768 : value > 32767 ? 32767 : value);
}

#endif
