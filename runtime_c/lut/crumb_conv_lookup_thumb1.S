/* Building and reading the tables in Thumb-1, where one LDM fetches an entry. See crumb_conv_lookup.h. */
#include "crumb_strip_thumb1.h"
#ifdef CRUMB_THUMB1

    .equ ENTRY, 16
    .equ TABLE, 256

/* Stores \sum plus each subset of r4 and r5, in four entries from number \first. Leaves the last in r7. */
.macro FILL_FOUR first, sum
    str \sum, [r0, #ENTRY * \first]
    adds r7, \sum, r4
    str r7, [r0, #ENTRY * (\first + 1)]
    adds r7, \sum, r5
    str r7, [r0, #ENTRY * (\first + 2)]
    adds r7, r4
    str r7, [r0, #ENTRY * (\first + 3)]
.endm

.macro FILL_TABLE
    str r4, [r0, #ENTRY]
    str r5, [r0, #ENTRY * 2]
    adds r7, r4, r5
    str r7, [r0, #ENTRY * 3]
    FILL_FOUR 4, r6
    adds r0, #TABLE / 2 /* a store reaches only so far */
    FILL_FOUR 0, r3
    adds r3, r6
    FILL_FOUR 4, r3
    adds r0, #TABLE / 2
    add r9, r7
.endm

PACK crumb_lookup_pack, 8, FILL_TABLE

/* The stack frame. One LDM fetches the first six words, and another the next three. */
    .equ LAST_TABLE, 4 /* between r2's first value and the job's `start` */
    .equ ROW, 24       /* then the end of the rows, and `add` */
    .equ STEPS, 36
    .equ FRAME, 40

/* r0 the plane's end - 8, r1 a byte of it, r2 planes left << 8 | 0xf0, r3 table, r4-r7 entry, r8-r11 sums,
 * r12 -TABLE, lr the first step to run */
.macro ADD_ENTRY index
    adds r4, \index, r3
    ldm r4, {r4-r7}
    add r8, r4
    add r9, r5
    add r10, r6
    add r11, r7
    add r3, r12
.endm

FUNCTION crumb_lookup_rows
    SAVE_ALL_THUMB1
    ldm r0!, {r1-r7} /* weights, tables, steps, planes, rows, rows_end, add */
    push {r3}
    push {r5-r7}
    mov r8, r4
    ldm r0!, {r4-r7}
    push {r4-r7}
    subs r1, #8
    adds r0, r1, r3
    movs r4, #TABLE - 1
    mvns r4, r4
    mov r12, r4
    lsls r5, r3, #9
    adds r5, r2
    adds r5, r4
    mov r4, r8
    lsls r4, #8
    adds r4, #0xf0
    push {r4, r5}
    movs r4, #36 /* the bytes of code in a step */
    muls r4, r3, r4
    adr r5, .Lafter_steps
    subs r5, r4
    adds r5, #1
    mov lr, r5
    b .Lrow

    .p2align 2
    .irp byte, 0, 1, 2, 3, 4, 5, 6, 7
    ldrb r4, [r0, #\byte]
    lsls r1, r4, #4
    ands r4, r2
    ADD_ENTRY r4
    uxtb r1, r1
    ADD_ENTRY r1
    .endr
    .p2align 2
.Lafter_steps:
    ldr r4, [sp, #STEPS]
    adds r0, r4
    add r2, r12
    cmp r2, #255
    bls 1f
    add r8, r8
    add r9, r9
    add r10, r10
    add r11, r11
    ldr r3, [sp, #LAST_TABLE]
    bx lr

1:  add r1, sp, #ROW
    ldm r1, {r1-r3}
    adds r1, #12 /* past the factors */
    cmp r3, #0
    bne 3f
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
2:  stm r1!, {r4-r7}
    cmp r1, r2
    beq 4f
    str r1, [sp, #ROW]
.Lrow:
    mov r2, sp
    ldm r2, {r2-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    bx lr

3:  movs r4, r1
    ldm r4, {r4-r7}
    add r4, r8
    add r5, r9
    add r6, r10
    add r7, r11
    b 2b
4:  add sp, #FRAME
    RETURN_THUMB1
END_FUNCTION crumb_lookup_rows
#endif
