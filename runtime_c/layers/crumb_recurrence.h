/* An LSTM or a GRU over whole sequences, with 16-bit state.
 *
 * Each step copies its input to `step` and calls `multiply`, which runs ordinary dense layers: from `step` to
 * `projected`, and from `operand`, an 8-bit copy of the hidden state, to `products`. Both results are
 * int16_t [gate][unit]. Gates have 15 fractional bits. */
#ifndef CRUMB_RECURRENCE_H
#define CRUMB_RECURRENCE_H

#include "crumb_base.h"

#define CRUMB_GATE_POINTS 129 /* in a gate's table */

/* A gate or an activation: 129 points, taken at saturate((x * input + p * product + bias) >> shift). */
typedef struct {
    const CRUMB_ROM int16_t *points;
    int32_t input, product, bias;
    uint8_t shift;
} crumb_gate;

/* The hidden state, or an LSTM's cell. */
typedef struct {
    crumb_scaling from_initial, to_output;
    uint32_t values, initial;
    uint8_t initial_bits; /* 0: it starts at zero */
} crumb_state;

typedef struct {
    void (*multiply)(uint8_t *arena);
    void (*multiply_reset)(uint8_t *arena); /* a GRU's last third of the products, if they follow the reset */
    crumb_gate gate, activation;
    crumb_state hidden, cell;
    crumb_scaling cell_to_activation, hidden_to_operand;
    uint32_t in, out, step, projected, products, reset_products, operand;
    uint32_t sequences, steps, step_size, units;
    int16_t cell_limit;
    uint8_t cell_bits, reverse, sequence, with_cell, out_bits;
    uint8_t output_is_operand; /* they share an encoding */
} crumb_recurrence_layer;

void crumb_lstm(const CRUMB_ROM crumb_recurrence_layer *layer, uint8_t *arena);
void crumb_gru(const CRUMB_ROM crumb_recurrence_layer *layer, uint8_t *arena);

#endif
