#include "crumb_depthwise_point.h"
#include "crumb_pairs.h"

/* One channel's sums so far. */
typedef struct {
    uintptr_t in; /* a number, because it ends outside the tensor */
    uint32_t codes, products, inputs;
} channel_sums;

CRUMB_INLINE void add_tap(channel_sums *sums, uint32_t step, uint32_t bits, const CRUMB_ROM int16_t *codebook)
{
    uint32_t input = *(const uint8_t *)sums->in, code = sums->codes & ((1u << bits) - 1);

    sums->inputs += input;
    int32_t level = codebook ? codebook[code] : (int32_t)code;
    sums->products += input * (uint32_t)level;
    sums->codes >>= bits;
    sums->in += step;
    CRUMB_PIN(sums->in);
    CRUMB_PIN(sums->inputs);
    CRUMB_PIN(sums->products);
}

CRUMB_INLINE void run_channels(const CRUMB_ROM crumb_depthwise_point_layer *layer, uint8_t *arena,
                               uint32_t bits, const CRUMB_ROM int16_t *codebook)
{
    const CRUMB_ROM uint32_t *words = layer->codes.words;
    uint32_t step = layer->channel_count, bit = 0;

    for (uint32_t c = 0; c < step; c++) {
        channel_sums sums = {(uintptr_t)(arena + layer->in + c), crumb_code_bits(words, bit), 0, 0};
        uint32_t end = bit + layer->taps * bits;
        CRUMB_ROLLED
        for (uint32_t odd = layer->taps % 4u; odd; odd--, bit += bits)
            add_tap(&sums, step, bits, codebook);
        CRUMB_ROLLED
        for (; bit != end; bit += 4 * bits) {
            sums.codes = crumb_code_bits(words, bit);
            CRUMB_UNROLLED
            for (uint32_t i = 0; i < 4; i++)
                add_tap(&sums, step, bits, codebook);
        }
        uint32_t total =
            crumb_channel_total(crumb_channel_at(&layer->channels, c), sums.products, sums.inputs);
        crumb_store(arena + layer->out, c, layer->out_bits, (int32_t)total >> layer->shift);
    }
}

CRUMB_SHARED void crumb_depthwise_point(const CRUMB_ROM crumb_depthwise_point_layer *layer, uint8_t *arena)
{
    if (layer->codes.codebook)
        run_channels(layer, arena, layer->codes.bits, layer->codes.codebook);
    else
        run_channels(layer, arena, layer->codes.bits, 0);
}
