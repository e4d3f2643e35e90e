/* Drives the stream encoder over many samples, so that Python is not called once for each. */
#include <stddef.h>

#include "crumb_stream.h"

/* Puts each packet `stride` bytes after the one before, and gives the number of values that were clipped. */
uint32_t encode_samples(const crumb_stream_format *format, const int32_t *samples, size_t count, void *codes,
                        uint8_t *packets, size_t stride, uint32_t *sizes)
{
    crumb_stream_state state;

    crumb_stream_start(&state);
    for (size_t i = 0; i < count; i++) {
        if (crumb_stream_take(format, &state, codes, samples + i * format->channels)) {
            *sizes++ = crumb_stream_pack(format, &state, codes, packets);
            packets += stride;
        }
    }
    return state.clipped;
}
