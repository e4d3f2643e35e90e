/* Reading the tables in Thumb-2. See crumb_conv_lookup.h.
 *
 * The tables are aligned, so one instruction turns either nibble of a byte into an entry's address. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

    .equ TABLE, 256
    .equ ROW_SIZE, 28
    .equ FACTORS, 12
    .equ STEP_CODE, 60 /* bytes */

/* The stack frame. */
    .equ PLANES, 0
    .equ ROW, 4
    .equ ROWS_END, 8
    .equ ADD, 12
    .equ START, 16
    .equ FRAME, 32

/* r0 weights, r1 tables | low nibble << 4, r2 tables | 15, r3 the step's byte, r4-r7 entry, r8-r11 sums,
 * r12 planes left, lr the first step to run. Every step must be STEP_CODE long, hence the widths. */
.macro LOAD_ENTRY address, offset
    ldr.w r4, [\address, #\offset]
    ldr.w r5, [\address, #\offset + 4]
    ldr.w r6, [\address, #\offset + 8]
    ldr.w r7, [\address, #\offset + 12]
.endm

.macro ADD_ENTRY
    add.n r8, r4
    add.n r9, r5
    add.n r10, r6
    add.n r11, r7
.endm

FUNCTION crumb_lookup_rows
    push {r4-r11, lr}
    ldm r0, {r0-r10} /* weights, tables, steps, planes, rows, rows_end, add, start */
    push {r3-r10}
    mov r12, r3
    movs r3, #STEP_CODE
    muls r2, r3, r2
    adr.w lr, .Lafter_steps
    sub lr, r2
    orr lr, #1
    orr r2, r1, #15
    ldrb r3, [r0], #1
    add r4, sp, #START
    ldm r4, {r8-r11}
    bx lr

    .irp step, 7, 6, 5, 4, 3, 2, 1, 0
    bfi r1, r3, #4, #4
    orr.w r3, r2, r3
    LOAD_ENTRY r1, TABLE*2*\step
    ADD_ENTRY
    LOAD_ENTRY r3, TABLE*(2*\step+1)-15
    ldrb r3, [r0], #1
    ADD_ENTRY
    .endr
.Lafter_steps:
    subs r12, #1
    beq 1f
    add r8, r8
    add r9, r9
    add r10, r10
    add r11, r11
    bx lr

1:  ldr r4, [sp, #ROW]
    ldr r5, [sp, #ADD]
    ldr r6, [sp, #ROWS_END]
    ldr r12, [sp, #PLANES]
    cbnz r5, 3f
2:  str r8, [r4, #FACTORS]
    str r9, [r4, #FACTORS + 4]
    str r10, [r4, #FACTORS + 8]
    str r11, [r4, #FACTORS + 12]
    adds r4, #ROW_SIZE
    str r4, [sp, #ROW]
    ldr r8, [sp, #START]
    ldr r9, [sp, #START + 4]
    ldr r10, [sp, #START + 8]
    ldr r11, [sp, #START + 12]
    cmp r4, r6
    it ne
    bxne lr
    add sp, #FRAME
    pop {r4-r11, pc}

3:  ldr r5, [r4, #FACTORS]
    ldr r7, [r4, #FACTORS + 4]
    add r8, r5
    add r9, r7
    ldr r5, [r4, #FACTORS + 8]
    ldr r7, [r4, #FACTORS + 12]
    add r10, r5
    add r11, r7
    b 2b
END_FUNCTION crumb_lookup_rows
#endif
