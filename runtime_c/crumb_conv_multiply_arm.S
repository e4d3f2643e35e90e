/* The inner loop of crumb_conv_multiply.h in Thumb-2, where it needs every register. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

/* r0 levels, r1 inputs, r2 level, r3-r5 products, r6-r9 whole sums, r10-r12 and lr high sums */
.macro ADD_PRODUCTS inputs, whole, high
    mul \inputs, r2, \inputs
    add \whole, \inputs
    add \high, \high, \inputs, lsr #16
.endm

/* Adds a pair to the two sums at \offset from r0. */
.macro ADD_PAIR offset, whole, high
    ldrd r2, r3, [r0, #\offset]
    add r2, \whole
    sub r2, r2, \high, lsl #16
    add r3, \high
    str r2, [r0, #\offset]
    str r3, [r0, #\offset + 4]
.endm

FUNCTION crumb_multiply_row
    add r2, r0, r2, lsl #2
    push {r2-r11, lr}
    .irp sum, r6, r7, r8, r9, r10, r11, r12, lr
    mov \sum, #0
    .endr
1:  .irp input, 0, 1, 2, 3
    ldrb r2, [r0, #\input]
    ldr r3, [r1, #16 * \input]
    ldr r4, [r1, #16 * \input + 4]
    ADD_PRODUCTS r3, r6, r10
    ADD_PRODUCTS r4, r7, r11
    ldr r3, [r1, #16 * \input + 8]
    ldr r4, [r1, #16 * \input + 12]
    .if \input == 3
    ldr r5, [sp] /* the end of the levels */
    .endif
    ADD_PRODUCTS r3, r8, r12
    ADD_PRODUCTS r4, r9, lr
    .endr
    adds r1, #64
    adds r0, #4
    cmp r0, r5
    bne 1b

    ldr r0, [sp, #4]
    ADD_PAIR 0, r6, r10
    ADD_PAIR 8, r7, r11
    ADD_PAIR 16, r8, r12
    ADD_PAIR 24, r9, lr
    pop {r2-r11, pc}
END_FUNCTION crumb_multiply_row
#endif
