/* The sums of crumb_depthwise_plane.h in Thumb-1. Where a line allows, it does two blocks at once. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB1

/* The stack frame. */
    .equ TAPS, 0
    .equ SUMS, 4
    .equ SUMS_END, 8
    .equ BIAS, 12
    .equ FRAME, 16

/* r0 tap, r1 corner, r2 the end of the taps, r3 weight, r4 its inputs, r5 product, r6-r12 and lr sums */
.macro BLOCK sums:vararg
    ldr r0, [sp, #TAPS]
    ldr r5, [sp, #BIAS]
    .irp sum, \sums
    mov \sum, r5
    .endr
2:  ldm r0!, {r3, r4}
    adds r4, r1
    .set output, 0
    .irp sum, \sums
    ldrb r5, [r4, #output]
    muls r5, r3, r5
    add \sum, r5
    .set output, output + 1
    .endr
    cmp r0, r2
    bne 2b

    adds r1, #output
    ldr r0, [sp, #SUMS]
    mov r4, r8
    mov r5, r9
    stm r0!, {r4-r7}
.endm

FUNCTION crumb_plane_sum_line
    SAVE_ALL_THUMB1
    ldm r0, {r0, r2-r5}
    push {r0, r3-r5}
    subs r4, r3
    b 3f

1:  BLOCK r8, r9, r6, r7, r10, r11, r12, lr
    mov r4, r10
    mov r5, r11
    mov r6, r12
    mov r7, lr
    stm r0!, {r4-r7}
    str r0, [sp, #SUMS]
    ldr r4, [sp, #SUMS_END]
    subs r4, r0
    ble 4f
3:  cmp r4, #16
    bgt 1b
    BLOCK r8, r9, r6, r7
4:  add sp, #FRAME
    RETURN_THUMB1
END_FUNCTION crumb_plane_sum_line
#endif
