/* Shrinks a stream of sensor samples into packets that each decode alone.
 *
 * A packet holds one window: a 16-bit sequence number, each channel's codes in turn, zero bits up to a whole
 * byte, and a CRC-16. Every field has its high bit first. A channel's first code is sent whole, and the rest
 * as the format's coding says.
 *
 * Samples become codes as they arrive, and the packet is written once the window is full. That keeps each
 * loop within a small core's registers, and leaves a packet untouched while the next window fills.
 * Everything here is inline, so that a constant format compiles to just the stages that it uses. */
#ifndef CRUMB_STREAM_H
#define CRUMB_STREAM_H

#include "crumb_arch.h"
#include "crumb_base.h"

enum { CRUMB_CODING_NONE, CRUMB_CODING_DELTA, CRUMB_CODING_LOSSY_DELTA, CRUMB_CODING_RICE };
enum { CRUMB_RICE_ESCAPE = 8 }; /* this many zeros announce a whole code */

/* The position of a count is (count - low) * gain / 2^shift, rounded, with the difference held to `span`. */
typedef struct {
    int32_t low;
    uint32_t span, gain, shift;
} crumb_stream_range;

typedef struct {
    const CRUMB_ROM crumb_stream_range *ranges; /* one for each channel, or one if `shared_range` */
    /* With none, a position is the code. Otherwise it has 16 bits, and the code counts the thresholds that
     * are below it, of these 2^bits - 1. */
    const CRUMB_ROM uint16_t *thresholds;
    uint16_t window, kept; /* samples: all of a window, and those that decimation keeps */
    uint16_t crc_seed;
    uint8_t channels, shared_range, decimation, bits, coding;
    uint8_t delta_bits; /* up to 24; 0 unless the coding is by deltas */
    uint8_t wide;       /* a position needs a 64-bit product; if not, its shift is 32 less its bits */
} crumb_stream_format;

typedef struct {
    uint32_t position, next_kept; /* samples into the window */
    uint32_t stored;              /* codes */
    uint32_t sequence;
    uint32_t clipped; /* values so far that were outside their range */
} crumb_stream_state;

/* The low `count` bits of `pending` are on their way to `at`. */
typedef struct {
    uint32_t pending, count;
    uint8_t *at;
} crumb_stream_writer;

/* Appends up to 24 bits. */
CRUMB_INLINE void crumb_stream_put(crumb_stream_writer *writer, uint32_t value, uint32_t bits)
{
    writer->pending = writer->pending << bits | value;
    writer->count += bits;
    while (writer->count >= 8) {
        writer->count -= 8;
        CRUMB_PIN(writer->count); /* or the loop is unrolled, at each of its uses */
        *writer->at++ = (uint8_t)(writer->pending >> writer->count);
    }
}

/* Appends up to 48 bits, of which any above the value's 32 are zeros. `most` bounds `bits`. */
CRUMB_INLINE void crumb_stream_put_long(crumb_stream_writer *writer, uint32_t value, uint32_t bits,
                                        uint32_t most)
{
    if (most > 24 && bits > 24) {
        crumb_stream_put(writer, value >> 24, bits - 24);
        value &= UINT32_C(0xffffff);
        bits = 24;
    }
    crumb_stream_put(writer, value, bits);
}

/* One step of a binary search through 2^bits - 1 thresholds, if they are enough to need it. */
CRUMB_INLINE const CRUMB_ROM uint16_t *crumb_stream_skip(const CRUMB_ROM uint16_t *next, uint32_t position,
                                                         uint32_t step, uint32_t bits)
{
    return step >> bits == 0 && next[step - 1] < position ? next + step : next;
}

CRUMB_INLINE uint32_t crumb_stream_code(const CRUMB_ROM crumb_stream_format *format,
                                        const CRUMB_ROM crumb_stream_range *range, int32_t count,
                                        crumb_stream_state *state)
{
    const CRUMB_ROM uint16_t *next = format->thresholds;
    uint32_t above = (uint32_t)count - (uint32_t)range->low, bits = format->bits, position;

    if (CRUMB_RARELY(above > range->span)) {
        above = count < range->low ? 0 : range->span;
        state->clipped++;
    }
    if (!format->wide)
        position = ((above * range->gain >> (31 - (next ? 16 : bits))) + 1) >> 1;
    else
        position =
            (uint32_t)(((uint64_t)above * range->gain + (UINT64_C(1) << range->shift >> 1)) >> range->shift);
    if (!next)
        return position;
    /* Written out, since as a loop it takes twice as long. */
    next = crumb_stream_skip(crumb_stream_skip(next, position, 128, bits), position, 64, bits);
    next = crumb_stream_skip(crumb_stream_skip(next, position, 32, bits), position, 16, bits);
    next = crumb_stream_skip(crumb_stream_skip(next, position, 8, bits), position, 4, bits);
    next = crumb_stream_skip(crumb_stream_skip(next, position, 2, bits), position, 1, bits);
    return (uint32_t)(next - format->thresholds);
}

/* Codes are stored as [sample][channel], in the narrowest of uint8_t, uint16_t and uint32_t. */
CRUMB_INLINE uint32_t crumb_stream_width(const CRUMB_ROM crumb_stream_format *format)
{
    return format->bits <= 8 ? 1 : format->bits <= 16 ? 2 : 4;
}

CRUMB_INLINE uint32_t crumb_stream_load(const uint8_t *at, uint32_t width)
{
    return width == 1   ? *at
           : width == 2 ? *(const uint16_t *)(const void *)at
                        : *(const uint32_t *)(const void *)at;
}

CRUMB_INLINE void crumb_stream_store(uint8_t *at, uint32_t width, uint32_t code)
{
    if (width == 1)
        *at = (uint8_t)code;
    else if (width == 2)
        *(uint16_t *)(void *)at = (uint16_t)code;
    else
        *(uint32_t *)(void *)at = code;
}

/* Golomb-Rice. The difference is folded to 0, -1, 1, -2, ... Its high part is sent as that many zeros and a
 * one, and then its `quarters` / 4 low bits as they are. Gives the next `quarters`: one fewer after a high
 * part of 0, and that many more after one above 1. */
CRUMB_INLINE uint32_t crumb_stream_rice(crumb_stream_writer *writer, uint32_t previous, uint32_t code,
                                        uint32_t bits, uint32_t quarters)
{
    uint32_t value = (code - previous) << 1 ^ (0 - ((code - previous) >> 31));
    uint32_t length = quarters >> 2, high = value >> length;

    if (high == 0) {
        value += UINT32_C(1) << length++;
        quarters -= quarters != 0;
    } else if (high == 1) {
        length += 2;
    } else if (high < CRUMB_RICE_ESCAPE) {
        value -= (high - 1) << length;
        length += high + 1;
        quarters += high;
    } else {
        value = code;
        length = CRUMB_RICE_ESCAPE + bits;
        quarters += CRUMB_RICE_ESCAPE;
    }
    crumb_stream_put_long(writer, value, length, CRUMB_RICE_ESCAPE + bits);
    return quarters;
}

/* The difference in two's complement. One that does not fit saturates if the coding is lossy, and is
 * otherwise replaced by the most negative value and then the whole code. Gives the decoder's code. */
CRUMB_INLINE uint32_t crumb_stream_delta(const CRUMB_ROM crumb_stream_format *format,
                                         crumb_stream_writer *writer, uint32_t previous, uint32_t code)
{
    uint32_t most_negative = UINT32_C(1) << (format->delta_bits - 1);

    if ((code < previous ? previous - code : code - previous) >= most_negative) {
        if (format->coding == CRUMB_CODING_DELTA) {
            crumb_stream_put(writer, most_negative, format->delta_bits);
            crumb_stream_put_long(writer, code, format->bits, format->bits);
            return code;
        }
        code = code < previous ? previous - most_negative : previous + most_negative - 1;
    }
    crumb_stream_put(writer, (code - previous) & (2 * most_negative - 1), format->delta_bits);
    return code;
}

/* Sends the channel whose first code is at `at`. */
CRUMB_INLINE void crumb_stream_channel(const CRUMB_ROM crumb_stream_format *format,
                                       crumb_stream_writer *writer, const uint8_t *at)
{
    uint32_t width = crumb_stream_width(format), stride = format->channels * width, bits = format->bits;
    uint32_t previous = crumb_stream_load(at, width), quarters = bits > 5 ? 4 * (bits - 5) : 0;
    const uint8_t *last = at + (format->kept - 1u) * stride;

    crumb_stream_put_long(writer, previous, bits, bits);
    CRUMB_ROLLED
    while (at != last) {
        uint32_t code = crumb_stream_load(at += stride, width);
        if (format->coding == CRUMB_CODING_NONE)
            crumb_stream_put_long(writer, code, bits, bits);
        else if (format->coding == CRUMB_CODING_RICE)
            quarters = crumb_stream_rice(writer, previous, code, bits, quarters);
        else
            code = crumb_stream_delta(format, writer, previous, code);
        previous = code;
    }
}

/* With CCITT's polynomial, 0x1021. */
CRUMB_INLINE uint16_t crumb_stream_crc(const uint8_t *at, const uint8_t *end, uint32_t crc)
{
    CRUMB_ROLLED
    do {
        uint32_t top = (uint8_t)(crc >> 8 ^ *at++);
        top ^= top >> 4;
        crc = ((crc << 3 ^ top << 7 ^ top) << 5) ^ top;
    } while (at != end);
    return (uint16_t)crc;
}

CRUMB_INLINE void crumb_stream_start(crumb_stream_state *state)
{
    state->position = state->next_kept = state->stored = state->sequence = state->clipped = 0;
}

/* Stores the code of channel `c` of a sample. */
CRUMB_INLINE void crumb_stream_keep(const CRUMB_ROM crumb_stream_format *format, crumb_stream_state *state,
                                    uint8_t *codes, const int32_t *sample, uint32_t c)
{
    uint32_t width = crumb_stream_width(format);
    uint32_t code =
        crumb_stream_code(format, &format->ranges[format->shared_range ? 0 : c], sample[c], state);
    crumb_stream_store(codes + c * width, width, code);
}

/* Takes one sample, a count for each channel. Gives whether that fills the window. */
CRUMB_INLINE int crumb_stream_take(const CRUMB_ROM crumb_stream_format *format, crumb_stream_state *state,
                                   void *codes, const int32_t *sample)
{
    if (format->decimation == 1 || state->position == state->next_kept) {
        uint8_t *at = (uint8_t *)codes + state->stored * crumb_stream_width(format);

        state->stored += format->channels;
        if (format->decimation > 1)
            state->next_kept += format->decimation;
        /* Three axes are the usual case, and with no loop their ranges become constants. */
        if (format->channels == 3 && !format->wide && (!format->thresholds || format->bits <= 5)) {
            crumb_stream_keep(format, state, at, sample, 0);
            crumb_stream_keep(format, state, at, sample, 1);
            crumb_stream_keep(format, state, at, sample, 2);
        } else {
            CRUMB_ROLLED
            for (uint32_t c = 0; c < format->channels; c++)
                crumb_stream_keep(format, state, at, sample, c);
        }
    }
    return ++state->position == format->window;
}

/* Writes the full window as a packet, gives its size, and starts the next window. */
CRUMB_INLINE uint32_t crumb_stream_pack(const CRUMB_ROM crumb_stream_format *format,
                                        crumb_stream_state *state, const void *codes, uint8_t *packet)
{
    crumb_stream_writer writer = {0, 0, packet};

    crumb_stream_put(&writer, state->sequence++ & 0xffff, 16);
    state->position = state->next_kept = state->stored = 0;
    CRUMB_ROLLED
    for (uint32_t c = 0; c < format->channels; c++)
        crumb_stream_channel(format, &writer, (const uint8_t *)codes + c * crumb_stream_width(format));
    if (writer.count)
        crumb_stream_put(&writer, 0, 8 - writer.count);
    writer.count = 0;
    crumb_stream_put(&writer, crumb_stream_crc(packet, writer.at, format->crc_seed), 16);
    return (uint32_t)(writer.at - packet);
}

#endif
