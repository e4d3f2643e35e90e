/* The inner loop of crumb_conv_multiply.h in Thumb-2, where it needs every register. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

/* The stack frame: the job, from its second field on. */
    .equ INPUTS, 0
    .equ INPUT_COUNT, 4
    .equ ROW, 8
    .equ ROWS_END, 12
    .equ ADD, 16
    .equ LEVELS_END, 20

/* r0 levels, r1 inputs, r2 level, r3-r5 products, r6-r9 whole sums, r10-r12 and lr high sums */
.macro ADD_PRODUCTS inputs, whole, high
    mul \inputs, r2, \inputs
    add \whole, \inputs
    add \high, \high, \inputs, lsr #16
.endm

/* Writes a pair's two sums in the row at r1, or adds them to it. */
.macro WRITE_PAIR pair, whole, high, add
    sub \whole, \whole, \high, lsl #16
    .if \add
    ldrd r2, r3, [r1, #12 + 8 * \pair]
    add \whole, r2
    add \high, r3
    .endif
    str \whole, [r1, #12 + 8 * \pair]
    str \high, [r1, #16 + 8 * \pair]
.endm

.macro WRITE_ROW add
    WRITE_PAIR 0, r6, r10, \add
    WRITE_PAIR 1, r7, r11, \add
    WRITE_PAIR 2, r8, r12, \add
    WRITE_PAIR 3, r9, lr, \add
.endm

FUNCTION crumb_multiply_rows
    push {r4-r11, lr}
    ldm r0, {r0-r5}
    push {r1-r6}
1:  ldr r2, [sp, #INPUT_COUNT]
    ldr r1, [sp, #INPUTS]
    add r2, r0
    str r2, [sp, #LEVELS_END]
    .irp sum, r6, r7, r8, r9, r10, r11, r12, lr
    mov \sum, #0
    .endr
2:  .irp input, 0, 1, 2, 3
    ldrb r2, [r0, #\input]
    ldr r3, [r1, #16 * \input]
    ldr r4, [r1, #16 * \input + 4]
    ADD_PRODUCTS r3, r6, r10
    ADD_PRODUCTS r4, r7, r11
    ldr r3, [r1, #16 * \input + 8]
    ldr r4, [r1, #16 * \input + 12]
    .if \input == 3
    ldr r5, [sp, #LEVELS_END]
    .endif
    ADD_PRODUCTS r3, r8, r12
    ADD_PRODUCTS r4, r9, lr
    .endr
    adds r1, #64
    adds r0, #4
    cmp r0, r5
    bne 2b

    ldr r1, [sp, #ROW]
    ldr r2, [sp, #ADD]
    ldr r4, [sp, #ROWS_END]
    cbnz r2, 4f
    WRITE_ROW 0
3:  adds r1, #44 /* the size of a row */
    str r1, [sp, #ROW]
    cmp r1, r4
    bne 1b
    add sp, #LEVELS_END + 4
    pop {r4-r11, pc}

4:  WRITE_ROW 1
    b 3b
END_FUNCTION crumb_multiply_rows
#endif
