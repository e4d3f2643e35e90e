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
pair    .req r6
w0      .req r3
w1      .req r7
w2      .req r12
w3      .req lr
sum0    .req r8
sum1    .req r9
sum2    .req r10
sum3    .req r11
shift   .req r4 /* these three only after the taps */
out     .req r5
out_end .req r6

/* Two taps of four channels. */
.macro STEP last
    ldr x1, [tap, #4]
    ldr x0, [tap], #8
    ldr w0, [filters, #4]
    ldr w1, [filters, #8]
    ldr w2, [filters, #12]
    ldr w3, [filters, #16]!
    ldr x0, [in, x0]
    ldr x1, [in, x1]
    .if \last
    ldr pair, [sp, #TAPS_END]
    cmp tap, pair
    .endif
    pkhbt pair, x0, x1, lsl #16
    pkhtb x1, x1, x0, asr #16
    uxtb16 x0, pair
    smlad sum0, x0, w0, sum0
    uxtb16 x0, pair, ror #8
    smlad sum1, x0, w1, sum1
    uxtb16 x0, x1
    smlad sum2, x0, w2, sum2
    uxtb16 x0, x1, ror #8
    smlad sum3, x0, w3, sum3
.endm

FUNCTION crumb_filter_window
    push {r4-r11, lr}
    ldm r0, {r0-r6}
    push {r2-r6}
    subs filters, #4
1:  ldr sum0, [filters, #4]
    ldr sum1, [filters, #8]
    ldr sum2, [filters, #12]
    ldr sum3, [filters, #16]!
    subs w0, w0, tap
    lsrs w0, #4
    bcs 3f /* an odd number of steps */
2:  STEP 0
3:  STEP 1
    bne 2b
    ldm sp, {r2-r6}
    .irp accumulator, sum0, sum1, sum2, sum3
    asr \accumulator, \accumulator, shift
    usat \accumulator, #8, \accumulator
    .endr
    orr sum0, sum0, sum1, lsl #8
    orr sum0, sum0, sum2, lsl #16
    orr sum0, sum0, sum3, lsl #24
    str sum0, [out], #4
    str out, [sp, #OUT]
    adds in, #4
    cmp out, out_end
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_filter_window

#endif
