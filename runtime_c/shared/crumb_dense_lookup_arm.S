/* The lookups of crumb_dense_lookup.h in Thumb-2, as long runs of loads, which take a cycle each. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

    .equ TABLE, 512

/* The stack frame. */
    .equ SUMS_END, 0
    .equ PITCH, 4
    .equ LOW_FACTOR, 8
    .equ HIGH_FACTOR, 12
    .equ FRAME, 16

/* r0 weights, r1 sum, r2-r5 tables, r6-r12 and lr each table's index and entry for the two planes */
FUNCTION crumb_dense_look_up
    push {r4-r11, lr}
    ldm r0, {r0-r6}
    push {r2-r5}
    mov r2, r6
    add r3, r2, #TABLE
    add r4, r3, #TABLE
    add r5, r4, #TABLE
1:  .set byte, 0
    .irp index, r6, r7, r8, r9, r10, r11, r12, lr
    ldrb \index, [r0, #byte]
    .set byte, byte + 1
    .endr
    ldrh r6, [r2, r6, lsl #1]
    ldrh r7, [r2, r7, lsl #1]
    ldrh r8, [r3, r8, lsl #1]
    ldrh r9, [r3, r9, lsl #1]
    ldrh r10, [r4, r10, lsl #1]
    ldrh r11, [r4, r11, lsl #1]
    ldrh r12, [r5, r12, lsl #1]
    ldrh lr, [r5, lr, lsl #1]
    add r6, r8
    add r7, r9
    add r6, r10
    add r7, r11
    add r6, r12
    add r7, lr
    ldr r8, [sp, #LOW_FACTOR]
    ldr r9, [sp, #HIGH_FACTOR]
    ldr r10, [sp, #PITCH]
    ldr r11, [sp, #SUMS_END]
    ldr r12, [r1]
    mla r12, r6, r8, r12
    mla r12, r7, r9, r12
    str r12, [r1], #4
    add r0, r10
    cmp r1, r11
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_dense_look_up
#endif
