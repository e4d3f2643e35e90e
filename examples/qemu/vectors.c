/* The least start-up code that a Cortex-M needs: a stack and a reset handler. The C library does the rest. */
#include <stdint.h>

void _start(void);

static uint64_t first_stack[128];

const struct {
    uint64_t *stack_top;
    void (*reset)(void);
} vectors __attribute__((section(".vectors"))) = {first_stack + 128, _start};
