/* The inner loops of crumb_conv_multiply.h in Thumb-1, where compilers run out of low registers. */
#include "crumb_strip_thumb1.h"
#ifdef CRUMB_THUMB1

.macro STORE_QUAD
    str r4, [r0]
    str r5, [r0, #16]
    str r6, [r0, #32]
    str r3, [r0, #48]
    adds r0, #64
    add r9, r4
    add r9, r5
    add r9, r6
    add r9, r3
.endm

SPREAD crumb_multiply_spread, 6, STORE_QUAD

/* r0 levels, r1 inputs, r2 the end of the levels, r3 level, r4-r5 products,
 * r8-r11 whole sums, and r6, r7, r12, lr high sums */
.macro TWO_PAIRS whole0, high0, whole1, high1
    ldm r1!, {r4, r5}
    muls r4, r3, r4
    muls r5, r3, r5
    add \whole0, r4
    add \whole1, r5
    lsrs r4, #16
    lsrs r5, #16
    add \high0, r4
    add \high1, r5
.endm

/* Adds a pair to the sums at r0, and moves on. */
.macro ADD_PAIR whole, high
    ldm r0!, {r2, r3}
    mov r4, \high
    adds r3, r4
    lsls r4, #16
    add r2, \whole
    subs r2, r4
    stm r1!, {r2, r3}
.endm

FUNCTION crumb_multiply_row
    SAVE_ALL_THUMB1
    push {r3}
    lsls r2, #2
    adds r2, r0
    movs r6, #0
    .irp sum, r7, r8, r9, r10, r11, r12, lr
    mov \sum, r6
    .endr
1:  .irp input, 0, 1, 2, 3
    ldrb r3, [r0, #\input]
    TWO_PAIRS r8, r6, r9, r7
    TWO_PAIRS r10, r12, r11, lr
    .endr
    adds r0, #4
    cmp r0, r2
    bne 1b

    pop {r0}
    movs r1, r0
    ADD_PAIR r8, r6
    ADD_PAIR r9, r7
    ADD_PAIR r10, r12
    ADD_PAIR r11, lr
    RETURN_THUMB1
END_FUNCTION crumb_multiply_row
#endif
