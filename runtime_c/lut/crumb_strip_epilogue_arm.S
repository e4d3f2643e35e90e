/* The output stages that write bytes, for Thumb-2. See crumb_strip_epilogue.h. */
#include "crumb_strip_epilogue_job.h"
#ifdef CRUMB_THUMB2

    .equ FACTORS, 12 /* the size of crumb_factors */
    .equ USUAL_SHIFT, 12

/* r0 job, r1 output, r2 row, r3 scale, r4 offset, r5 bias, r6-r9 two pixels' sums and totals, r10 pitch,
 * r11 shift. With a residual, r12 is the distance to it and lr its scale. Without, lr is the end of the rows
 * and r12 leads from the last pixel of a channel to the first of the next. */
.macro OUTPUT total, input_sum, sum, add, shift
    mla \total, r4, \input_sum, r5
    mla \total, r3, \sum, \total
    .if \add
    ldrb \sum, [r1, r12]
    mla \total, lr, \sum, \total
    .endif
    .if \shift
    usat \total, #8, \total, asr #\shift
    .else
    asr \total, \total, r11
    usat \total, #8, \total
    .endif
    strb \total, [r1]
.endm

/* `shift` is a constant, which costs nothing and frees r11 for the first sum of inputs, or else 0. */
.macro EACH_ROW load, width, add, shift
    .if \shift
    ldr r11, [r0, #INPUT_SUMS]
    .endif
1:  ldr r3, [r2]
    ldr r4, [r2, #4]
    ldr r5, [r2, #8]
    .irp pair, 0, 1, 2, 3
    \load r6, [r2, #FACTORS + \width * 2 * \pair]
    \load r7, [r2, #FACTORS + \width * (2 * \pair + 1)]
    ldr r9, [r0, #INPUT_SUMS + 8 * \pair + 4]
    .if \shift && \pair == 0
    OUTPUT r8, r11, r6, \add, \shift
    .else
    ldr r8, [r0, #INPUT_SUMS + 8 * \pair]
    OUTPUT r8, r8, r6, \add, \shift
    .endif
    add r1, r10
    OUTPUT r9, r9, r7, \add, \shift
    .if \pair < 3 || \add
    add r1, r10
    .endif
    .endr
    adds r2, #FACTORS + 8 * \width
    .if \add
    sub r1, r1, r10, lsl #3
    adds r1, #1
    ldr r6, [r0, #ROWS_END]
    cmp r2, r6
    .else
    add r1, r12
    cmp r2, lr
    .endif
    bne 1b
    pop {r4-r11, pc}
.endm

.macro OUTPUT_STAGE name, load, width, add
FUNCTION \name
    push {r4-r11, lr}
    ldr r2, [r0, #ROWS]
    ldr r10, [r0, #PITCH]
    ldr r11, [r0, #SHIFT]
    .if \add
    ldr r12, [r0, #RESIDUAL]
    ldr lr, [r0, #RESIDUAL_SCALE]
    sub r12, r1
    .else
    ldr lr, [r0, #ROWS_END]
    sub r12, r10, r10, lsl #3
    add r12, #1
    .endif
    .if \width == 2 && !\add /* rows with little work before this stage, where a cycle an output shows */
    cmp r11, #USUAL_SHIFT
    bne 2f
    EACH_ROW \load, \width, \add, USUAL_SHIFT
    .endif
2:  EACH_ROW \load, \width, \add, 0
END_FUNCTION \name
.endm

OUTPUT_STAGE crumb_strip_epilogue_narrow, ldrh, 2, 0
OUTPUT_STAGE crumb_strip_epilogue_narrow_add, ldrh, 2, 1
OUTPUT_STAGE crumb_strip_epilogue_wide, ldr, 4, 0
OUTPUT_STAGE crumb_strip_epilogue_wide_add, ldr, 4, 1
#endif
