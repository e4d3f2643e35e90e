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

PACK crumb_multiply_pack, 6, STORE_QUAD

/* The stack frame: the job, from its second field on. */
    .equ INPUTS, 0
    .equ INPUT_COUNT, 4
    .equ ROW, 8
    .equ ROWS_END, 12
    .equ ADD, 16
    .equ FRAME, 20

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

/* Writes a pair's two sums at r1, and moves on. To `add`, it reads the old ones at r5. */
.macro WRITE_PAIR whole, high, add
    mov r2, \whole
    mov r3, \high
    lsls r4, r3, #16
    subs r2, r4
    .if \add
    ldm r5!, {r4}
    adds r2, r4
    ldm r5!, {r4}
    adds r3, r4
    .endif
    stm r1!, {r2, r3}
.endm

.macro WRITE_ROW add
    WRITE_PAIR r8, r6, \add
    WRITE_PAIR r9, r7, \add
    WRITE_PAIR r10, r12, \add
    WRITE_PAIR r11, lr, \add
.endm

FUNCTION crumb_multiply_rows
    SAVE_ALL_THUMB1
    ldm r0, {r0-r5}
    push {r1-r5}
1:  ldr r1, [sp, #INPUTS]
    ldr r2, [sp, #INPUT_COUNT]
    adds r2, r0
    movs r6, #0
    .irp sum, r7, r8, r9, r10, r11, r12, lr
    mov \sum, r6
    .endr
2:  .irp input, 0, 1, 2, 3
    ldrb r3, [r0, #\input]
    TWO_PAIRS r8, r6, r9, r7
    TWO_PAIRS r10, r12, r11, lr
    .endr
    adds r0, #4
    cmp r0, r2
    bne 2b

    ldr r1, [sp, #ROW]
    adds r1, #12 /* past the factors */
    ldr r2, [sp, #ADD]
    cmp r2, #0
    bne 4f
    WRITE_ROW 0
3:  str r1, [sp, #ROW]
    ldr r2, [sp, #ROWS_END]
    cmp r1, r2
    bne 1b
    add sp, #FRAME
    RETURN_THUMB1

4:  movs r5, r1
    WRITE_ROW 1
    b 3b
END_FUNCTION crumb_multiply_rows
#endif
