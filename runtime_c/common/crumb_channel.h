/* What a layer stores for each output channel. With `a` the inputs, the channel's output is
 *
 *     saturate((scale * sum(level * a) + offset * sum(a) + bias) >> shift)
 *
 * With 8-bit inputs the value that is shifted fits 32 bits, so the sums may wrap on the way. */
#ifndef CRUMB_CHANNEL_H
#define CRUMB_CHANNEL_H

#include "crumb_base.h"

typedef struct CRUMB_MAY_ALIAS {
    int16_t scale, offset;
    int32_t bias;
} crumb_channel;
CRUMB_FIELD(crumb_channel, 0, scale);
CRUMB_FIELD(crumb_channel, 2, offset);
CRUMB_FIELD(crumb_channel, 4, bias);
CRUMB_SIZE(crumb_channel, 8);

/* The same in less flash. Most layers' biases are 16-bit numbers times one power of two. */
typedef struct {
    /* For each channel: scale, offset, bias >> bias_shift and, if `width` is 4, the bias's remaining bits. */
    const CRUMB_ROM int16_t *fields;
    uint8_t width; /* fields for each channel: 3 or 4 */
    uint8_t bias_shift;
} crumb_channels;

CRUMB_INLINE crumb_channel crumb_channel_at(const CRUMB_ROM crumb_channels *channels, uint32_t index)
{
    const CRUMB_ROM int16_t *fields = channels->fields + index * channels->width;
    uint32_t bias = (uint32_t)fields[2] << channels->bias_shift;
    crumb_channel channel;

    channel.scale = fields[0];
    channel.offset = fields[1];
    channel.bias = (int32_t)(channels->width == 3 ? bias : bias + (uint16_t)fields[3]);
    return channel;
}

/* The value that is shifted, from sum(level * a) and sum(a). */
CRUMB_INLINE uint32_t crumb_channel_total(crumb_channel channel, uint32_t products, uint32_t inputs)
{
    return (uint32_t)channel.scale * products + (uint32_t)channel.offset * inputs + (uint32_t)channel.bias;
}

#endif
