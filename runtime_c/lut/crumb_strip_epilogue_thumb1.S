/* The output stages that write bytes, for Thumb-1. See crumb_strip_epilogue.h. */
#include "crumb_strip_epilogue_job.h"
#ifdef CRUMB_THUMB1

/* The stack frame. */
    .equ NEXT_CHANNEL, 0 /* from the last pixel of a channel to the first of the next */
    .equ TO_RESIDUAL, 4  /* from an output to its residual */

/* r0 job, r1 output, r2 sums, r3 scale, r4 offset, r5 shift, r6 total, r7 term, r12 pitch, lr bias */
.macro OUTPUT_STAGE name, load, width, add
FUNCTION \name
    push {r4-r7, lr}
    ldr r3, [r0, #PITCH]
    mov r12, r3
    lsls r4, r3, #3
    subs r3, r4
    adds r3, #1
    ldr r4, [r0, #RESIDUAL]
    subs r4, r1
    push {r3, r4}
    ldr r2, [r0, #ROWS]
    ldr r5, [r0, #SHIFT]

1:  ldm r2!, {r3, r4, r6}
    mov lr, r6
    .irp pixel, 0, 1, 2, 3, 4, 5, 6, 7
    .if \add
    ldr r6, [sp, #TO_RESIDUAL]
    ldrb r6, [r1, r6]
    ldr r7, [r0, #RESIDUAL_SCALE]
    muls r6, r7, r6
    \load r7, [r2, #\width * \pixel]
    muls r7, r3, r7
    adds r6, r7
    .else
    \load r6, [r2, #\width * \pixel]
    muls r6, r3, r6
    .endif
    ldr r7, [r0, #INPUT_SUMS + 4 * \pixel]
    muls r7, r4, r7
    adds r6, r7
    add r6, lr
    asrs r6, r5
    cmp r6, #255
    bls 2f
    mvns r6, r6
    asrs r6, #31
2:  strb r6, [r1]
    .if \pixel < 7
    add r1, r12
    .endif
    .endr
    ldr r6, [sp, #NEXT_CHANNEL]
    adds r1, r6
    adds r2, #8 * \width
    ldr r6, [r0, #ROWS_END]
    cmp r2, r6
    .if \add /* out of a conditional branch's reach */
    beq 3f
    b 1b
    .else
    bne 1b
    .endif
3:  pop {r2-r7, pc}
END_FUNCTION \name
.endm

OUTPUT_STAGE crumb_strip_epilogue_narrow, ldrh, 2, 0
OUTPUT_STAGE crumb_strip_epilogue_narrow_add, ldrh, 2, 1
OUTPUT_STAGE crumb_strip_epilogue_wide, ldr, 4, 0
OUTPUT_STAGE crumb_strip_epilogue_wide_add, ldr, 4, 1
#endif
