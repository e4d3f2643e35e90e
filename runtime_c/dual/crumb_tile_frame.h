/* What the assembler of crumb_tile.h and crumb_epilogue.h shares.
 *
 * The six accumulators and their operands take every register, so the job is copied to a frame on the stack,
 * and the stages jump to each other where C would call:
 *
 *     crumb_tile_N -> crumb_tile_open -> rounds -> epilogue -> crumb_tile_next -> return
 *                     (makes the frame)  ^  ^------ next group          |
 *                                        +------------- next tile ------+
 *
 * The rounds of crumb_tile_2 and _3 lie just before their plain epilogues, and fall into them. For any other
 * epilogue END is one byte short, so the compare that ends the rounds says "higher" and they jump to NEXT. */
#ifndef CRUMB_TILE_FRAME_H
#define CRUMB_TILE_FRAME_H

#include "crumb_asm.h"

/* clang-format off */
#if defined(__ASSEMBLER__) && defined(CRUMB_ARM_DSP)
    .equ QUAD_BYTES, 36

/* The frame. */
    .equ INPUTS, 0
    .equ END, 4 /* of the inputs; see above */
    .equ MASK, 8
    .equ OUT, 12
    .equ OUT_END, 16
    .equ SECOND, 20
    .equ THIRD, 24
    .equ CHANNELS, 28
    .equ TILES, 32
    .equ SKIP, 36
    .equ NEXT, 40        /* the code that follows the rounds */
    .equ RESIDUAL, 44    /* four bytes of each pixel */
    .equ WEIGHTS, 56
    .equ SUMS, 60        /* at 3 bits: each pixel's sum, once for each accumulator */
    .equ CARRIED, 84     /* at 3 bits: each pixel's two low lanes over the chunks so far */
    .equ CHUNK, 96       /* at 3 bits: the next of `chunks` */
    .equ JOB, 100
    .equ EPILOGUE, 104     /* the job's, which NEXT may put off */
    .equ ENTRY, 108      /* where a group enters its first round */
    .equ FIRST_ENTRY, 112 /* the same for the first group of a tile */
    .equ FRAME, 116

/* Fields that are read from the job itself. */
    .equ JOB_WEIGHTS, 0
    .equ JOB_INPUTS, 4
    .equ JOB_END, 8
    .equ JOB_OUT, 16
    .equ JOB_OUT_END, 20
    .equ JOB_CHANNELS, 32
    .equ JOB_STORE, 44
    .equ JOB_START, 48
    .equ JOB_SHIFT, 52
    .equ JOB_RESIDUAL_DISTANCE, 56
    .equ JOB_RESIDUAL_SCALE, 60
    .equ JOB_CHUNKS, 64
    .equ JOB_EPILOGUE, 68

weights .req r0
inputs  .req r1 /* stays one word behind, so that the last load of a quad advances it */
x0      .req r2
x1      .req r3
x2      .req r4
word    .req r5
operand .req r6
mask    .req lr
record  .req lr /* in an epilogue: the crumb_channel that is next */
first0  .req r7 /* the first accumulator of pixels 0, 1 and 2 */
first1  .req r8
first2  .req r9
second0 .req r10 /* and their second */
second1 .req r11
second2 .req r12

.macro BEGIN_GROUP entry=ENTRY
    mov first0, #0
    mov first1, #0
    umull first2, second0, first0, first0
    umull second1, second2, first0, first0
    ldr pc, [sp, #\entry]
.endm

/* Ends a group whose outputs reach up to x0. x2 is OUT_END. */
.macro END_GROUP
    str x0, [sp, #OUT]
    cmp x0, x2
    beq 1f
    BEGIN_GROUP
1:  b.w crumb_tile_next
.endm

/* ---- Requantizing lanes ---- */

/* to = saturate(lane * scale + sum * offset + bias). `lane` has the sum in its lower half. With a residual, `at`
 * is its place in the frame, and `weights` holds its scale. */
.macro REQUANTIZE to, lane, at
    .if \at >= RESIDUAL
    ldrb operand, [sp, #\at]
    mla operand, operand, weights, word
    smladx \to, \lane, inputs, operand
    .else
    smladx \to, \lane, inputs, word
    .endif
    usat \to, #8, \to, asr #12
.endm

/* inputs = (scale, offset) and word = bias, for channel c of the group. Each even one comes after the next,
 * and moves record past both. */
.macro LOAD_CHANNEL c
    .if \c % 2 == 0
    ldr word, [record, #4]
    ldr inputs, [record], #16
    .else
    ldr word, [record, #12]
    ldr inputs, [record, #8]
    .endif
.endm

/* Turns one accumulator of each pixel into the bytes of channels c and c + 1. The second's record is loaded. */
.macro REQUANTIZE_ACCUMULATOR bits, c, a0, a1, a2, at
    bfi x0, \a0, #16, #16 - \bits
    bfi x1, \a1, #16, #16 - \bits
    bfi x2, \a2, #16, #16 - \bits
    pkhbt \a0, x0, \a0, lsl #\bits
    pkhbt \a1, x1, \a1, lsl #\bits
    pkhbt \a2, x2, \a2, lsl #\bits
    REQUANTIZE \a0, \a0, (\at + 1)
    REQUANTIZE \a1, \a1, (\at + 5)
    REQUANTIZE \a2, \a2, (\at + 9)
    LOAD_CHANNEL \c
    REQUANTIZE operand, x0, \at
    orr \a0, operand, \a0, lsl #8
    REQUANTIZE operand, x1, (\at + 4)
    orr \a1, operand, \a1, lsl #8
    REQUANTIZE operand, x2, (\at + 8)
    orr \a2, operand, \a2, lsl #8
.endm

.macro LOAD_THREE base, offset
    ldr x0, [\base, #\offset]
    ldr x1, [\base, #\offset + 4]
    ldr x2, [\base, #\offset + 8]
.endm

.macro LOAD_SUMS
    LOAD_THREE inputs, (4 - QUAD_BYTES)
.endm

.macro REQUANTIZE_GROUP bits, residual
    ldr record, [sp, #CHANNELS]
    .if \bits == 3
    LOAD_THREE sp, SUMS
    .else
    LOAD_SUMS
    .endif
    LOAD_CHANNEL 1
    REQUANTIZE_ACCUMULATOR \bits, 0, first0, first1, first2, \residual
    .if \bits == 3
    LOAD_THREE sp, (SUMS + 12)
    .endif
    LOAD_CHANNEL 3
    REQUANTIZE_ACCUMULATOR \bits, 2, second0, second1, second2, (\residual + 2)
    pkhbt first0, first0, second0, lsl #16
    pkhbt first1, first1, second1, lsl #16
    pkhbt first2, first2, second2, lsl #16
    str record, [sp, #CHANNELS]
    .if \residual
    ldr weights, [sp, #WEIGHTS]
    .endif
    ldr x0, [sp, #OUT]
    ldr x1, [sp, #SECOND]
    ldr word, [sp, #THIRD]
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr mask, [sp, #MASK]
    str first2, [x0, word]
    str first1, [x0, x1]
    str first0, [x0], #4
    END_GROUP
.endm
#endif
/* clang-format on */

#endif
