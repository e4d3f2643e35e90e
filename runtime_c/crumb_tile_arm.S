/* The kernels of crumb_tile.h for Thumb-2 with DSP instructions.
 *
 * Each is an unrolled round of identical steps, entered part-way so that any number of steps works. The six
 * accumulators and their operands take every register, so a copy of the job is kept on the stack. Loads are
 * kept together, since each after the first then takes one cycle. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

    .equ QUAD_BYTES, 36
    .equ MODE_STORE, 2

/* The frame. It starts with the job's fields, as far as `sums`. */
    .equ ENTRY, 0  /* where the first round starts; in place of `weights` */
    .equ INPUTS, 4
    .equ END, 8    /* one byte less than that, unless the plain finish comes next */
    .equ MASK, 12
    .equ START, 16
    .equ OUT, 20
    .equ OUT_END, 24
    .equ PITCH, 28
    .equ CHANNELS, 32
    .equ SUMS, 36
    .equ NEXT, 48     /* what follows the rounds, unless that is the plain finish */
    .equ RESIDUAL, 52 /* four bytes of each pixel */
    .equ WEIGHTS, 64
    .equ SECOND_SUMS, 68 /* at 3 bits: `sums` for the second accumulator */
    .equ CARRIED, 80     /* at 3 bits: each pixel's two low lanes over the chunks so far */
    .equ CHUNK, 92       /* at 3 bits: the next of `chunks` */
    .equ JOB, 96
    .equ FINISH, 100 /* the finish that the caller chose */
    .equ FRAME, 104

/* Fields that are read from the job itself. */
    .equ JOB_END, 8
    .equ JOB_MODE, 48
    .equ JOB_SKIP, 52
    .equ JOB_RESIDUAL_DISTANCE, 56
    .equ JOB_RESIDUAL_SCALE, 60
    .equ JOB_CHUNKS, 64

weights .req r0
inputs  .req r1 /* stays one word behind, so that the last load of a quad advances it */
x0      .req r2
x1      .req r3
x2      .req r4
word    .req r5
operand .req r6
mask    .req lr /* r7 to r9 are the pixels' first accumulators, and r10 to r12 their second */

/* ---- Steps ---- */

/* Loads pair k of a quad. */
.macro LOAD_PAIR k
    ldr x0, [inputs, #16 + 12 * \k]
    ldr x1, [inputs, #20 + 12 * \k]
    .if \k == 0
    ldr x2, [inputs, #24]
    .else
    ldr x2, [inputs, #QUAD_BYTES]!
    .endif
.endm

/* Sets the flags for the end of a round, which nothing in a step changes. */
.macro COMPARE_END wanted=1
    .if \wanted
    ldr operand, [sp, #END]
    cmp inputs, operand
    .endif
.endm

.macro UNPACK bits, turn
    .if \bits == 8
    sxtb16 operand, word, ror #\turn
    .elseif \turn
    and operand, mask, word, ror #\turn
    .else
    and operand, mask, word
    .endif
.endm

.macro MULTIPLY by, a, b, c, xa=x0, xb=x1, xc=x2
    smlad \a, \xa, \by, \a
    smlad \b, \xb, \by, \b
    smlad \c, \xc, \by, \c
.endm

/* A pair of each pixel times the two operands at these rotations of the word. */
.macro MULTIPLY_BOTH bits, first, second, xa=x0, xb=x1, xc=x2
    UNPACK \bits, \first
    MULTIPLY operand, r7, r8, r9, \xa, \xb, \xc
    UNPACK \bits, \second
    MULTIPLY operand, r10, r11, r12, \xa, \xb, \xc
.endm

.macro STEP_2 last
    ldr word, [weights], #4
    LOAD_PAIR 0
    MULTIPLY_BOTH 2, 0, 4
    LOAD_PAIR 1
    COMPARE_END \last
    MULTIPLY_BOTH 2, 8, 12
.endm

.macro STEP_3 last
    .irp k, 0, 1, 0
    ldr word, [weights], #4
    LOAD_PAIR \k
    MULTIPLY_BOTH 3, 0, 6
    .endr
    ldr operand, [weights, #-12]
    ldr x2, [weights, #-8]
    ldr x0, [inputs, #28]
    ldr x1, [inputs, #32]
    eor operand, operand, x2, ror #4
    eor word, operand, word, ror #8
    ldr x2, [inputs, #QUAD_BYTES]!
    COMPARE_END \last
    MULTIPLY_BOTH 3, 4, 10
.endm

.macro STEP_8 last
    .irp k, 0, 1
    ldr word, [weights], #4
    LOAD_PAIR \k
    COMPARE_END (\last & \k)
    MULTIPLY_BOTH 8, 0, 8
    .endr
.endm

.macro STEP_16 last
    .irp k, 0, 1
    ldr word, [weights, #4]
    ldr mask, [weights], #8
    LOAD_PAIR \k
    COMPARE_END (\last & \k)
    MULTIPLY mask, r7, r8, r9
    MULTIPLY word, r10, r11, r12
    .endr
.endm

/* Rounds of 2^log_steps steps. The flags then say `hi`, unless the plain finish is due. */
.macro ROUNDS bits, log_steps
.Lround_\bits:
    STEP_\bits 0
.Lsecond_step_\bits:
    .rept (1 << \log_steps) - 2
    STEP_\bits 0
    .endr
    STEP_\bits 1
    blo .Lround_\bits
.endm

/* ---- Entering and leaving ---- */

/* A place that code in other sections may branch to. */
.macro LABEL name
    .type \name, %function
    .thumb_func
\name:
.endm

/* to = the step from which whole rounds cover -`to` bytes of inputs. A step is 9 << log_unit bytes, and 9 is 1
 * modulo the number of steps. */
.macro FIND_ENTRY to, temporary, bits, log_steps, log_unit
    ubfx \to, \to, #\log_unit, #\log_steps
    ldr.w \temporary, .Lstep_bytes_\bits
    mul \to, \to, \temporary
    adr.w \temporary, .Lround_\bits
    add \to, \temporary
    orr \to, \to, #1
.endm

.macro STEP_BYTES bits
    .p2align 2
.Lstep_bytes_\bits:
    .word .Lsecond_step_\bits - .Lround_\bits
.endm

/* Builds the frame, with r1 as FINISH. Leaves the job's address in lr, and its END in r2. */
.macro OPEN_FRAME bits, log_steps, log_unit
    push {r0, r1, r4-r11, lr}
    sub sp, #JOB - NEXT
    mov lr, r0
    ldm lr, {r0-r12}
    subs r1, #4
    subs r2, #4
    push {r1-r11}
    subs r3, r1, r2
    FIND_ENTRY r3, r5, \bits, \log_steps, \log_unit
    push {r3}
.endm

/* Sends the rounds to NEXT unless the mode, in r12, is the plain finish. */
.macro CHOOSE_NEXT
    cmp r12, #0
    beq 1f
    ldr r5, [sp, #FINISH]
    subs r2, #1
    cmp r12, #MODE_STORE
    it eq
    adreq.w r5, 2f
    orr r5, r5, #1
    str r5, [sp, #NEXT]
    str r2, [sp, #END]
1:
.endm

/* Starts a group whose accumulators begin as r12. */
.macro BEGIN_GROUP
    mov r7, r12
    mov r8, r12
    mov r9, r12
    mov r10, r12
    mov r11, r12
    ldr pc, [sp, #ENTRY]
.endm

.macro BEGIN_FIRST_GROUP
    mov r12, r4
    ldr mask, [sp, #MASK]
    BEGIN_GROUP
.endm

.macro RETURN
    add sp, #FRAME
    pop {r4-r11, pc}
.endm

/* ---- Finishing ---- */

/* to = saturate(lane * scale + sum * offset + bias). `lane` has the sum in its upper half. With a residual, `at`
 * is its place in the frame, and `weights` holds its scale. */
.macro REQUANTIZE to, lane, at
    .if \at >= RESIDUAL
    ldrb operand, [sp, #\at]
    mla operand, operand, weights, word
    smlad \to, \lane, inputs, operand
    .else
    smlad \to, \lane, inputs, word
    .endif
    usat \to, #8, \to, asr #12
.endm

/* inputs = (scale, offset) and word = bias, for channel c of the group. Each even one comes after the next,
 * and moves lr past both. */
.macro LOAD_CHANNEL c
    .if \c % 2 == 0
    ldr word, [lr, #4]
    ldr inputs, [lr], #16
    .else
    ldr word, [lr, #12]
    ldr inputs, [lr, #8]
    .endif
.endm

/* Turns one accumulator of each pixel into the bytes of channels c and c + 1. The second's record is loaded. */
.macro FINISH_ACCUMULATOR bits, c, a0, a1, a2, at
    bfi x0, \a0, #0, #16 - \bits
    bfi x1, \a1, #0, #16 - \bits
    bfi x2, \a2, #0, #16 - \bits
    pkhtb \a0, x0, \a0, asr #16 - \bits
    pkhtb \a1, x1, \a1, asr #16 - \bits
    pkhtb \a2, x2, \a2, asr #16 - \bits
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

.macro LOAD_SUMS from
    ldr x0, [sp, #\from]
    ldr x1, [sp, #\from + 4]
    ldr x2, [sp, #\from + 8]
.endm

.macro FINISH_GROUP bits, residual
    ldr lr, [sp, #CHANNELS]
    LOAD_SUMS SUMS
    LOAD_CHANNEL 1
    FINISH_ACCUMULATOR \bits, 0, r7, r8, r9, \residual
    .if \bits == 3
    LOAD_SUMS SECOND_SUMS
    .endif
    LOAD_CHANNEL 3
    FINISH_ACCUMULATOR \bits, 2, r10, r11, r12, (\residual + 2)
    pkhbt r7, r7, r10, lsl #16
    pkhbt r8, r8, r11, lsl #16
    pkhbt r9, r9, r12, lsl #16
    str lr, [sp, #CHANNELS]
    .if \residual
    ldr weights, [sp, #WEIGHTS]
    .endif
    ldr x0, [sp, #OUT]
    ldr x1, [sp, #PITCH]
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr mask, [sp, #MASK]
    ldr r12, [sp, #START]
    str r8, [x0, x1]
    str r9, [x0, x1, lsl #1]
    str r7, [x0], #4
    str x0, [sp, #OUT]
    cmp x0, x2
    beq 1f
    BEGIN_GROUP
1:  RETURN
.endm

.macro RESIDUAL_KERNEL name, bits, kernel
FUNCTION \name
    adr.w r1, 1f
    b.w \kernel
1:  str weights, [sp, #WEIGHTS]
    ldr word, [sp, #JOB]
    ldr x0, [sp, #OUT]
    ldr operand, [sp, #PITCH]
    ldr x1, [word, #JOB_RESIDUAL_DISTANCE]
    ldr weights, [word, #JOB_RESIDUAL_SCALE]
    add x0, x1
    ldr x2, [x0, operand, lsl #1]
    ldr x1, [x0, operand]
    ldr x0, [x0]
    str x0, [sp, #RESIDUAL]
    str x1, [sp, #RESIDUAL + 4]
    str x2, [sp, #RESIDUAL + 8]
    FINISH_GROUP \bits, RESIDUAL
END_FUNCTION \name
.endm

FUNCTION crumb_tile_store
    ldr word, [sp, #JOB]
    ldr x0, [sp, #OUT]
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr x1, [word, #JOB_SKIP]
    stm x0!, {r7-r12}
    str x0, [sp, #OUT]
    add weights, x1
    cmp x0, x2
    beq 1f
    ldr r12, [sp, #START]
    BEGIN_GROUP
1:  RETURN
END_FUNCTION crumb_tile_store

/* ---- The kernels ---- */

FUNCTION crumb_tile_2
LABEL tile_2
    OPEN_FRAME 2, 3, 2
    CHOOSE_NEXT
    BEGIN_FIRST_GROUP
2:  b.w crumb_tile_store
3:  ldr pc, [sp, #NEXT]
    ROUNDS 2, 3
    bhi 3b
    FINISH_GROUP 2, 0
    STEP_BYTES 2
END_FUNCTION crumb_tile_2

RESIDUAL_KERNEL crumb_tile_2_residual, 2, tile_2

/* Adds the low lanes of a pixel's two accumulators to the halves of `carried`. `word` masks them. */
.macro CARRY carried, first, second
    pkhbt operand, \first, \second, lsl #16
    ands operand, word
    add \carried, operand
.endm

/* Puts the totals where the finish takes them from: their low bits in the lanes, and the rest beside the sums. */
.macro RESTORE p, carried, first, second
    bfi \first, \carried, #0, #13
    strh \carried, [sp, #SUMS + 4 * \p]
    lsrs \carried, #16
    bfi \second, \carried, #0, #13
    strh \carried, [sp, #SECOND_SUMS + 4 * \p]
.endm

/* Makes the first chunk the next to run. `word` is the job. */
.macro REWIND_CHUNKS
    ldr x0, [word, #JOB_END]
    ldr x1, [word, #JOB_CHUNKS]
    subs x0, #5
    str x0, [sp, #END]
    str x1, [sp, #CHUNK]
    movs x0, #0
    str x0, [sp, #CARRIED]
    str x0, [sp, #CARRIED + 4]
    str x0, [sp, #CARRIED + 8]
.endm

FUNCTION crumb_tile_3
    adr.w r1, .Lfinish_3
LABEL tile_3
    OPEN_FRAME 3, 2, 3
    str r9, [sp, #SECOND_SUMS]
    str r10, [sp, #SECOND_SUMS + 4]
    str r11, [sp, #SECOND_SUMS + 8]
    CHOOSE_NEXT
    ldr r5, [lr, #JOB_CHUNKS]
    cbz r5, 1f
    mov word, lr
    REWIND_CHUNKS
    adr.w r5, .Lend_of_chunk
    orr r5, r5, #1
    str r5, [sp, #NEXT]
1:  BEGIN_FIRST_GROUP
2:  b.w crumb_tile_store
3:  ldr pc, [sp, #NEXT]
    ROUNDS 3, 2
    bhi 3b
.Lfinish_3:
    FINISH_GROUP 3, 0

.Lend_of_chunk: /* the high lanes stay in the accumulators */
    ldr.w word, .Llow_lanes
    LOAD_SUMS CARRIED
    CARRY x0, r7, r10
    CARRY x1, r8, r11
    CARRY x2, r9, r12
    ldr word, [sp, #CHUNK]
    ldr operand, [word], #4
    cbz operand, 1f
    str word, [sp, #CHUNK]
    str x0, [sp, #CARRIED]
    str x1, [sp, #CARRIED + 4]
    str x2, [sp, #CARRIED + 8]
    .irp accumulator, r7, r8, r9, r10, r11, r12
    bfc \accumulator, #0, #13
    .endr
    rsbs x0, operand, #0
    sub operand, inputs, x0
    subs operand, #1
    str operand, [sp, #END]
    FIND_ENTRY x0, x1, 3, 2, 3
    bx x0
1:  RESTORE 0, x0, r7, r10
    RESTORE 1, x1, r8, r11
    RESTORE 2, x2, r9, r12
    ldr operand, [sp, #FINISH]
    ldr word, [sp, #JOB]
    REWIND_CHUNKS
    mov pc, operand
    STEP_BYTES 3
.Llow_lanes:
    .word 0x1fff1fff
END_FUNCTION crumb_tile_3

RESIDUAL_KERNEL crumb_tile_3_residual, 3, tile_3

.macro STORING_KERNEL name, bits
FUNCTION \name
    OPEN_FRAME \bits, 2, 2
    BEGIN_FIRST_GROUP
    ROUNDS \bits, 2
    b.w crumb_tile_store
    STEP_BYTES \bits
END_FUNCTION \name
.endm

STORING_KERNEL crumb_tile_8, 8
STORING_KERNEL crumb_tile_16, 16

/* ---- Gathering. r0 is the quad, r2 the taps, r7 to r9 the corners and r10 to r12 the sums. ---- */

.macro GATHER_PAIR k
    ldrh r4, [r2, #4 * \k]
    ldrh lr, [r2, #4 * \k + 8]
    ldrb r1, [r7, r4]
    ldrb r3, [r8, r4]
    ldrb r4, [r9, r4]
    ldrb r5, [r7, lr]
    ldrb r6, [r8, lr]
    ldrb lr, [r9, lr]
    orr r1, r1, r5, lsl #16
    orr r3, r3, r6, lsl #16
    orr r4, r4, lr, lsl #16
    add r10, r1
    add r11, r3
    add r12, r4
    str r1, [r0, #12 + 12 * \k]
    str r3, [r0, #16 + 12 * \k]
    str r4, [r0, #20 + 12 * \k]
.endm

FUNCTION crumb_gather
    push {r1, r4-r11, lr}
    ldm r3, {r7-r9}
    mov r10, #0
    umull r11, r12, r10, r10
1:  GATHER_PAIR 0
    GATHER_PAIR 1
    ldr r1, [sp]
    adds r2, #16
    adds r0, #QUAD_BYTES
    cmp r0, r1
    bne 1b
    subs r0, #QUAD_BYTES
    .irp sums, r10, r11, r12
    lsr r1, \sums, #16
    uxtah r1, r1, \sums
    str r1, [r0], #4
    .endr
    pop {r1, r4-r11, pc}
END_FUNCTION crumb_gather

#endif
