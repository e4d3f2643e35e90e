/* The kernels of crumb_row.h for Thumb-2 with DSP instructions.
 *
 * Each is an unrolled round of identical steps, entered part-way so that any number of steps works. A step is
 * one quad of inputs. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

/* The frame. */
    .equ INPUTS, 0
    .equ ENTRY, 4 /* where the first round starts */
    .equ START, 8
    .equ SKIP, 12
    .equ OUT, 16
    .equ OUT_END, 20
    .equ FRAME, 24

weights .req r0 /* both stay one word behind, so that the last load of a step advances them */
inputs  .req r1
x0      .req r2
x1      .req r3
w0      .req r4
w1      .req r5
w2      .req r6
operand .req r7
end     .req r12
mask    .req lr /* r8 to r11 are the accumulators */

/* accumulator += a pair of inputs times the operand at this rotation of a word */
.macro MULTIPLY bits, accumulator, pair, word, turn
    .if \bits == 8
    sxtb16 operand, \word, ror #\turn
    .elseif \turn
    and operand, mask, \word, ror #\turn
    .else
    and operand, mask, \word
    .endif
    smlad \accumulator, \pair, operand, \accumulator
.endm

.macro MULTIPLY_TWO bits, a, b, pair, word, first, second
    MULTIPLY \bits, \a, \pair, \word, \first
    MULTIPLY \bits, \b, \pair, \word, \second
.endm

.macro STEP_2
    ldr x0, [inputs, #4]
    ldr w0, [weights, #4]
    ldr x1, [inputs, #8]!
    ldr w1, [weights, #8]!
    MULTIPLY_TWO 2, r8, r9, x0, w0, 0, 4
    MULTIPLY_TWO 2, r10, r11, x0, w0, 8, 12
    MULTIPLY_TWO 2, r8, r9, x1, w1, 0, 4
    MULTIPLY_TWO 2, r10, r11, x1, w1, 8, 12
.endm

.macro THREE_WORDS bits, second
    ldr x0, [inputs, #4]
    ldr w0, [weights, #4]
    ldr w1, [weights, #8]
    ldr x1, [inputs, #8]!
    ldr w2, [weights, #12]!
    MULTIPLY_TWO \bits, r8, r9, x0, w0, 0, \second
    MULTIPLY_TWO \bits, r10, r11, x0, w1, 0, \second
    MULTIPLY_TWO \bits, r8, r9, x1, w2, 0, \second
.endm

.macro STEP_3
    THREE_WORDS 3, 6
    eor w0, w0, w1, ror #4
    eor w0, w0, w2, ror #8
    MULTIPLY_TWO 3, r10, r11, x1, w0, 4, 10
.endm

.macro STEP_8
    THREE_WORDS 8, 8
    ldr w0, [weights, #4]!
    MULTIPLY_TWO 8, r10, r11, x1, w0, 0, 8
.endm

.macro ROW_KERNEL name, bits, log_steps
FUNCTION \name
    push {r4-r11, lr}
    ldm r0, {r0-r7}
    mov mask, r3
    subs weights, #4
    subs inputs, #4
    sub end, r2, #4
    sub r2, inputs, end
    ubfx r2, r2, #3, #\log_steps /* the steps to leave out of the first round */
    ldr.w r3, 4f
    adr.w r8, 2f
    mla r2, r2, r3, r8
    orr r2, r2, #1
    push {r1, r2, r4-r7}
    mov r8, r4
1:  mov r9, r8
    mov r10, r8
    mov r11, r8
    bx r2
2:  STEP_\bits
3:
    .rept (1 << \log_steps) - 1
    STEP_\bits
    .endr
    cmp inputs, end
    bne 2b
    ldm sp, {r1-r6}
    stm r5!, {r8-r11}
    str r5, [sp, #OUT]
    mov r8, r3
    add weights, r4
    cmp r5, r6
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
    .p2align 2
4:  .word 3b - 2b
END_FUNCTION \name
.endm

ROW_KERNEL crumb_row_2, 2, 3
ROW_KERNEL crumb_row_3, 3, 2
ROW_KERNEL crumb_row_8, 8, 1

#endif
