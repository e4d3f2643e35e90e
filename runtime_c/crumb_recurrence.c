#include "crumb_recurrence.h"
#include "crumb_map.h"
#include "crumb_move.h"

#define SEGMENT_BITS 9
#define MIDDLE_POINT 64

typedef const CRUMB_ROM crumb_recurrence_layer recurrence;

CRUMB_INLINE crumb_short *shorts(uint8_t *arena, uint32_t offset) { return (crumb_short *)(arena + offset); }

/* A value times a gate. */
CRUMB_INLINE int32_t gated(int32_t gate, int32_t value) { return (gate * value + 16384) >> 15; }

/* Replaces `count` products by the gate's value at their sums with the inputs. Few values are in play, so
 * this loop runs from registers even on small cores, and it does most of a step's work. */
static void apply(const CRUMB_ROM crumb_gate *gate, const crumb_short *inputs, crumb_short *products,
                  uint32_t count)
{
    const crumb_gate self = *gate;
    const crumb_short *end = products + count;

    do {
        int32_t x = *inputs++, p = *products;
        int32_t argument = crumb_saturate_16((x * self.input + p * self.product + self.bias) >> self.shift);
        *products++ = (int16_t)crumb_interpolate(self.points + MIDDLE_POINT, SEGMENT_BITS, argument);
    } while (products != end);
}

static void convert(const CRUMB_ROM crumb_scaling *how, const uint8_t *in, unsigned in_bits, uint8_t *out,
                    unsigned out_bits, uint32_t count)
{
    const crumb_scaling scaling = *how;

    for (uint32_t i = 0; i < count; i++)
        crumb_store(out, i, out_bits, crumb_rescale(scaling, crumb_load(in, i, in_bits)));
}

static void start(const CRUMB_ROM crumb_state *state, uint8_t *arena, uint32_t sequence, uint32_t units)
{
    if (state->initial_bits) {
        const uint8_t *initial = arena + state->initial + sequence * units * (state->initial_bits / 8u);
        convert(&state->from_initial, initial, state->initial_bits, arena + state->values, 16, units);
    } else {
        for (uint32_t i = 0; i < units; i++)
            shorts(arena, state->values)[i] = 0;
    }
}

static void lstm_step(recurrence *layer, uint8_t *arena)
{
    uint32_t units = layer->units;
    const crumb_short *inputs = shorts(arena, layer->projected);
    crumb_short *gates = shorts(arena, layer->products), *cell = shorts(arena, layer->cell.values);
    crumb_short *hidden = shorts(arena, layer->hidden.values);
    const CRUMB_ROM int16_t *activation = layer->activation.points + MIDDLE_POINT;
    const crumb_scaling to_activation = layer->cell_to_activation, to_operand = layer->hidden_to_operand;
    int32_t limit = layer->cell_limit;
    unsigned cell_bits = layer->cell_bits;
    uint8_t *operand = arena + layer->operand;

    apply(&layer->gate, inputs, gates, 2 * units);
    apply(&layer->activation, inputs + 2 * units, gates + 2 * units, units);
    apply(&layer->gate, inputs + 3 * units, gates + 3 * units, units);

    for (uint32_t i = 0; i < units; i++) {
        int32_t admitted = (int32_t)gates[i] * gates[2 * units + i] >> cell_bits;
        int32_t value = ((int32_t)gates[units + i] * cell[i] + admitted + 16384) >> 15;
        if (CRUMB_RARELY((uint32_t)(value + limit) > (uint32_t)(2 * limit)))
            value = value < 0 ? -limit : limit;
        cell[i] = (int16_t)value;
    }
    for (uint32_t i = 0; i < units; i++) {
        int32_t argument = crumb_saturate_16(crumb_rescale(to_activation, cell[i]));
        int32_t value = gated(gates[3 * units + i], crumb_interpolate(activation, SEGMENT_BITS, argument));
        hidden[i] = (int16_t)value;
        crumb_store(operand, i, 8, crumb_rescale(to_operand, value));
    }
}

static void gru_step(recurrence *layer, uint8_t *arena)
{
    uint32_t units = layer->units;
    const crumb_short *inputs = shorts(arena, layer->projected);
    crumb_short *keep = shorts(arena, layer->products), *reset = keep + units, *candidate = reset + units;
    crumb_short *hidden = shorts(arena, layer->hidden.values);
    const crumb_scaling to_operand = layer->hidden_to_operand;
    uint8_t *operand = arena + layer->operand;

    apply(&layer->gate, inputs, keep, 2 * units);
    if (layer->multiply_reset) {
        for (uint32_t i = 0; i < units; i++)
            crumb_store(operand, i, 8, crumb_rescale(to_operand, gated(reset[i], hidden[i])));
        layer->multiply_reset(arena);
        candidate = shorts(arena, layer->reset_products);
    } else {
        for (uint32_t i = 0; i < units; i++)
            candidate[i] = (int16_t)gated(reset[i], candidate[i]);
    }
    apply(&layer->activation, inputs + 2 * units, candidate, units);

    for (uint32_t i = 0; i < units; i++) {
        int32_t value = candidate[i] + gated(keep[i], (int32_t)hidden[i] - candidate[i]);
        hidden[i] = (int16_t)value;
        crumb_store(operand, i, 8, crumb_rescale(to_operand, value));
    }
}

static void write_hidden(recurrence *layer, uint8_t *arena, uint8_t *out)
{
    if (layer->output_is_operand)
        crumb_move_bytes(out, arena + layer->operand, layer->units);
    else
        convert(&layer->hidden.to_output, arena + layer->hidden.values, 16, out, layer->out_bits,
                layer->units);
}

CRUMB_INLINE void run(recurrence *layer, uint8_t *arena, int is_lstm)
{
    uint32_t units = layer->units, steps = layer->steps, row = units * (layer->out_bits / 8u);
    const uint8_t *in = arena + layer->in;
    uint8_t *out = arena + layer->out;

    for (uint32_t sequence = 0; sequence < layer->sequences; sequence++, in += steps * layer->step_size) {
        start(&layer->hidden, arena, sequence, units);
        if (is_lstm)
            start(&layer->cell, arena, sequence, units);
        convert(&layer->hidden_to_operand, arena + layer->hidden.values, 16, arena + layer->operand, 8,
                units);

        for (uint32_t done = 0; done < steps; done++) {
            uint32_t time = layer->reverse ? steps - 1 - done : done;
            crumb_move_bytes(arena + layer->step, in + time * layer->step_size, layer->step_size);
            layer->multiply(arena);
            if (is_lstm)
                lstm_step(layer, arena);
            else
                gru_step(layer, arena);
            if (layer->sequence)
                write_hidden(layer, arena, out + time * row);
        }

        if (!layer->sequence)
            write_hidden(layer, arena, out);
        out += layer->sequence ? steps * row : row;
        if (layer->with_cell) {
            convert(&layer->cell.to_output, arena + layer->cell.values, 16, out, layer->out_bits, units);
            out += row;
        }
    }
}

CRUMB_SHARED void crumb_lstm(const CRUMB_ROM crumb_recurrence_layer *layer, uint8_t *arena)
{
    run(layer, arena, 1);
}

CRUMB_SHARED void crumb_gru(const CRUMB_ROM crumb_recurrence_layer *layer, uint8_t *arena)
{
    run(layer, arena, 0);
}
