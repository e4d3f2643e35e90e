/* Building and reading the tables in Thumb-2. See crumb_conv_lookup.h.
 *
 * The tables are aligned, so one instruction turns either nibble of a byte into an entry's address. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

    .equ ENTRY, 16
    .equ TABLE, 256
    .equ ROW_SIZE, 28
    .equ FACTORS, 12
    .equ STEP_CODE, 60 /* bytes */

/* Stores \sum plus each subset of r4 and r5, in four entries from number \first. Leaves the last in r7. */
.macro FILL_FOUR first, sum
    str \sum, [r8, #ENTRY * \first]
    add r7, \sum, r4
    str r7, [r8, #ENTRY * (\first + 1)]
    add r7, \sum, r5
    str r7, [r8, #ENTRY * (\first + 2)]
    add r7, r4
    str r7, [r8, #ENTRY * (\first + 3)]
.endm

/* r0 the pair's sum, r1 its pixels, r2 and r9 its inputs, r10 their end, r11 their total, r3-r6 a quad,
 * r8 table, r12 the pair's first table, lr the low byte of each lane */
FUNCTION crumb_lookup_pack
    push {r4-r11, lr}
    ldm r0!, {r4-r6} /* arena, packed_inputs, quads; r0 is left at pair_sums */
    add r2, r4
    add r12, r5, r6, lsl #8
    add r4, r0, #16
    push {r2-r4}
    mov lr, #0x00ff00ff

1:  ldr r2, [r1], #4
    ldr r9, [r1], #4
    ldr r11, [r0]
    ldr r4, [sp] /* arena + offset */
    ldr r5, [sp, #4] /* quads */
    add r2, r4
    add r9, r4
    add r10, r2, r5, lsl #2
    mov r8, r12

2:  ldr r5, [r2], #4
    ldr r3, [r9], #4
    lsrs r4, r5, #16 /* as crumb_pair_up */
    bfi r5, r3, #16, #16
    bfi r3, r4, #0, #16
    and r4, lr, r5
    and r5, lr, r5, lsr #8
    and r6, lr, r3
    and r3, lr, r3, lsr #8
    FILL_FOUR 4, r6
    FILL_FOUR 8, r3
    add r3, r6
    FILL_FOUR 12, r3
    add r11, r7
    str r4, [r8, #ENTRY]
    str r5, [r8, #ENTRY * 2]
    add r4, r5
    str r4, [r8, #ENTRY * 3]
    add r8, #TABLE
    cmp r2, r10
    bne 2b

    ldr r4, [sp, #8] /* the end of the sums */
    str r11, [r0], #4
    add r12, #4
    cmp r0, r4
    bne 1b
    pop {r1-r11, pc}
END_FUNCTION crumb_lookup_pack

/* The stack frame of the functions that follow. */
    .equ PLANES, 0
    .equ ROW, 4
    .equ ROWS_END, 8
    .equ ADD, 12
    .equ START, 16
    .equ FRAME, 32

/* r0 weights, r1 tables | low nibble << 4, r2 tables | 15, r3 the step's byte, r4-r7 entry, r8-r11 sums,
 * lr the step to jump to. Every step must be STEP_CODE long, hence the widths. No step changes the flags. */
.macro LOAD_ENTRY address, offset, a=r4, b=r5, c=r6, d=r7
    ldr.w \a, [\address, #\offset]
    ldr.w \b, [\address, #\offset + 4]
    ldr.w \c, [\address, #\offset + 8]
    ldr.w \d, [\address, #\offset + 12]
.endm

.macro ADD_ENTRY
    add.n r8, r4
    add.n r9, r5
    add.n r10, r6
    add.n r11, r7
.endm

.macro RUN_STEPS steps:vararg
    .irp step, \steps
    bfi r1, r3, #4, #4
    orr.w r3, r2, r3
    LOAD_ENTRY r1, TABLE*2*\step
    ADD_ENTRY
    LOAD_ENTRY r3, TABLE*(2*\step+1)-15
    ldrb r3, [r0], #1
    ADD_ENTRY
    .endr
.endm

/* Expects the job's fields in r0-r10, with r2 the number of steps to jump over to \end. */
.macro SET_UP end
    push {r3-r10}
    movs r3, #STEP_CODE
    muls r2, r3, r2
    adr.w lr, \end
    sub lr, r2
    orr lr, #1
    orr r2, r1, #15
    ldrb r3, [r0], #1
.endm

/* Stores the sums in the row at r4, moves on, and compares with the end of the rows in r6. */
.macro STORE_ROW
    str r8, [r4, #FACTORS]
    str r9, [r4, #FACTORS + 4]
    str r10, [r4, #FACTORS + 8]
    str r11, [r4, #FACTORS + 12]
    adds r4, #ROW_SIZE
    str r4, [sp, #ROW]
    cmp r4, r6
.endm

/* r12 planes left */
FUNCTION crumb_lookup_rows
    push {r4-r11, lr}
    ldm r0, {r0-r10} /* weights, tables, steps, planes, rows, rows_end, add, start */
    mov r12, r3
    SET_UP 1f
    add r4, sp, #START
    ldm r4, {r8-r11}
    bx lr

    RUN_STEPS 7, 6, 5, 4, 3, 2, 1, 0
1:  subs r12, #1
    beq 2f
    add r8, r8
    add r9, r9
    add r10, r10
    add r11, r11
    bx lr

2:  ldr r4, [sp, #ROW]
    ldr r5, [sp, #ADD]
    ldr r6, [sp, #ROWS_END]
    ldr r12, [sp, #PLANES]
    cbz r5, 3f
    ldr r5, [r4, #FACTORS]
    ldr r7, [r4, #FACTORS + 4]
    add r8, r5
    add r9, r7
    ldr r5, [r4, #FACTORS + 8]
    ldr r7, [r4, #FACTORS + 12]
    add r10, r5
    add r11, r7
3:  STORE_ROW
    ldr r8, [sp, #START]
    ldr r9, [sp, #START + 4]
    ldr r10, [sp, #START + 8]
    ldr r11, [sp, #START + 12]
    it ne
    bxne lr
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_lookup_rows

/* A plane's first step is run apart, from r12, so that it can start or double the sums at no cost.
 * The zero flag is set during the second plane. */
.macro FINISH_FIRST_STEP
    lsr.w r3, r3, #4
    bfi r12, r3, #4, #4
    LOAD_ENTRY r12, TABLE
    ldrb r3, [r0], #1
    ADD_ENTRY
    bx lr
.endm

FUNCTION crumb_lookup_short_rows
    push {r4-r11, lr}
    ldm r0, {r0-r5}
    subs r2, #1
    add r12, r1, r2, lsl #9
    SET_UP 1f
    cmp r4, r5
    b 2f

    RUN_STEPS 6, 5, 4, 3, 2, 1, 0
1:  beq 3f
    bfi r12, r3, #4, #4
    LOAD_ENTRY r12, 0
    add r8, r4, r8, lsl #1
    add r9, r5, r9, lsl #1
    add r10, r6, r10, lsl #1
    add r11, r7, r11, lsl #1
    cmp r0, r0
    FINISH_FIRST_STEP

3:  ldr r4, [sp, #ROW]
    ldr r6, [sp, #ROWS_END]
    STORE_ROW
    beq 4f
2:  bfi r12, r3, #4, #4
    LOAD_ENTRY r12, 0, r8, r9, r10, r11
    FINISH_FIRST_STEP

4:  add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_lookup_short_rows
#endif
