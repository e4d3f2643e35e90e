#include "crumb_border.h"
#include "crumb_arch.h"

CRUMB_SHARED void crumb_add_border(const crumb_border_layer *layer, uint8_t *arena)
{
    const uint8_t *from = arena + layer->in;
    crumb_word *word = (crumb_word *)(arena + layer->out), *end = word + layer->words;
    uint32_t border = layer->value * 0x01010101u;

    CRUMB_ROLLED
    do {
        *word++ = border;
        CRUMB_PIN(word);
    } while (word != end);
    CRUMB_ROLLED
    for (uint32_t row = 0; row < layer->rows; row++) {
        uint8_t *to = arena + layer->out + layer->first + row * layer->pitch;
        const uint8_t *row_end = from + layer->row_bytes;
        CRUMB_ROLLED
        do {
            *to++ = *from++;
            CRUMB_PIN(to);
        } while (from != row_end);
    }
}
