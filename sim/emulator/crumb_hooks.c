#include <stdint.h>

#include "crumb_hooks.h"

void hook_count(void *engine, uint64_t address, uint32_t size, hook_state *state)
{
    if (address - state->code_start >= state->code_size)
        return;
    hook_block *block = &state->blocks[(address - state->code_start) / 2];
    if (block->size != size)
        state->describe(address, size);
    if (block->watched && !state->was_watched)
        state->on_watched();
    state->was_watched = block->watched;

    uint32_t jumped = address != state->next;
    state->next = address + size;
    block->entries++;
    block->jumps += jumped;
    state->cycles += block->cycles + jumped * state->refill;
    state->instructions += block->instructions;
    if (state->instructions > state->instruction_limit)
        state->stop(engine);
}

/* Before a memory hook inside an IT block, Unicorn sets the IT bits, and it never clears them. */
static void clear_it_bits(void *engine, const hook_state *state)
{
    const uint32_t it_bits = 0x0600fc00;
    uint32_t status;
    state->read_register(engine, state->thumb_status, &status);
    if (status & it_bits) {
        status &= ~it_bits;
        state->write_register(engine, state->thumb_status, &status);
    }
}

void hook_alignment(void *engine, int access, uint64_t address, int size, int64_t value, hook_state *state)
{
    (void)access;
    (void)value;
    if (state->thumb_status)
        clear_it_bits(engine, state);
    if (address % (size < 4 ? (unsigned)size : 4u) && !state->unaligned) {
        state->unaligned = address;
        state->stop(engine);
    }
}
