/* The inner loop of crumb_depthwise_dual.h for Thumb-2 with DSP instructions. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

/* The frame. */
    .equ TAPS_END, 4
    .equ OUT, 12
    .equ FRAME, 20

filters .req r0 /* stays one word behind, so that the last load of a step advances it */
in      .req r1
tap     .req r2
x0      .req r4
x1      .req r5
pair    .req r6 /* r3, r7, r12 and lr hold weights, and r8 to r11 are the accumulators */

/* Two taps of four channels. */
.macro STEP last
    ldr x1, [tap, #4]
    ldr x0, [tap], #8
    ldr r3, [filters, #4]
    ldr r7, [filters, #8]
    ldr r12, [filters, #12]
    ldr lr, [filters, #16]!
    ldr x0, [in, x0]
    ldr x1, [in, x1]
    .if \last
    ldr pair, [sp, #TAPS_END]
    cmp tap, pair
    .endif
    pkhbt pair, x0, x1, lsl #16
    pkhtb x1, x1, x0, asr #16
    uxtb16 x0, pair
    smlad r8, x0, r3, r8
    uxtb16 x0, pair, ror #8
    smlad r9, x0, r7, r9
    uxtb16 x0, x1
    smlad r10, x0, r12, r10
    uxtb16 x0, x1, ror #8
    smlad r11, x0, lr, r11
.endm

FUNCTION crumb_filter_window
    push {r4-r11, lr}
    ldm r0, {r0-r6}
    push {r2-r6}
    subs filters, #4
1:  ldr r8, [filters, #4]
    ldr r9, [filters, #8]
    ldr r10, [filters, #12]
    ldr r11, [filters, #16]!
    subs r3, r3, tap
    lsrs r3, #4
    bcs 3f /* an odd number of steps */
2:  STEP 0
3:  STEP 1
    bne 2b
    ldm sp, {r2-r6}
    .irp accumulator, r8, r9, r10, r11
    asr \accumulator, \accumulator, r4
    usat \accumulator, #8, \accumulator
    .endr
    orr r8, r8, r9, lsl #8
    orr r8, r8, r10, lsl #16
    orr r8, r8, r11, lsl #24
    str r8, [r5], #4
    str r5, [sp, #OUT]
    adds in, #4
    cmp r5, r6
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_filter_window

#endif
