/* The kernels of crumb_tile.h for Thumb-2 with DSP instructions.
 *
 * Each is an unrolled round of identical steps, entered part-way so that any number of steps works. The six
 * accumulators and their operands take every register, so a copy of the job is kept on the stack. The pieces
 * below share that frame and jump to each other; each has its own section, so that only those in use are linked.
 * Loads are kept together, since each after the first then takes one cycle. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

    .equ QUAD_BYTES, 36
    .equ PER_STRIP_ROUND, 19884108 /* 2^32 over the bytes of inputs in a round of strips */

/* The frame. */
    .equ INPUTS, 0
    .equ END, 4 /* one byte less than that, unless the rounds fall into their finish */
    .equ MASK, 8
    .equ OUT, 12
    .equ OUT_END, 16
    .equ SECOND, 20
    .equ THIRD, 24
    .equ CHANNELS, 28
    .equ TILES, 32
    .equ SKIP, 36
    .equ NEXT, 40        /* what follows the rounds */
    .equ RESIDUAL, 44    /* four bytes of each pixel */
    .equ WEIGHTS, 56
    .equ SUMS, 60        /* at 3 bits: each pixel's sum, once for each accumulator */
    .equ CARRIED, 84     /* at 3 bits: each pixel's two low lanes over the chunks so far */
    .equ CHUNK, 96       /* at 3 bits: the next of `chunks` */
    .equ JOB, 100
    .equ FINISH, 104     /* the job's */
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
    .equ JOB_FINISH, 68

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

/* Pair k of a strip's five columns, times three taps. `first` is the place of the first tap's operands. */
.macro STRIP_PAIR k, first, last=0
    .if \first == 0
    ldr word, [weights], #4
    .endif
    .if \k == 0
    ldr x0, [inputs, #QUAD_BYTES + 20]
    ldr x1, [inputs, #QUAD_BYTES + 24]
    ldr x2, [inputs, #16]
    .else
    ldr x0, [inputs, #QUAD_BYTES + 32]
    ldr x2, [inputs, #28]
    ldr x1, [inputs, #2 * QUAD_BYTES]!
    COMPARE_END \last
    .endif
    MULTIPLY_BOTH 2, \first, (\first + 4)
    .if \first
    ldr word, [weights], #4
    .endif
    ldr x0, [inputs, #20 - 60 * \k]
    MULTIPLY_BOTH 2, (8 - \first), (12 - \first), x1, x2, x0
    .if \first == 0
    ldr word, [weights], #4
    .endif
    ldr x1, [inputs, #24 - 60 * \k]
    MULTIPLY_BOTH 2, \first, (\first + 4), x2, x0, x1
.endm

.macro STEP_strip last
    STRIP_PAIR 0, 0
    STRIP_PAIR 1, 8, \last
.endm

/* Rounds of this many steps. The flags then say `hi`, unless the finish that follows them is due. */
.macro ROUNDS kind, steps
.Lround_\kind:
    STEP_\kind 0
.Lsecond_step_\kind:
    .rept \steps - 2
    STEP_\kind 0
    .endr
    STEP_\kind 1
    blo .Lround_\kind
.endm

/* ---- Entering and leaving ---- */

/* A place that code in other sections may jump to. */
.macro LABEL name
    .type \name, %function
    .thumb_func
\name:
.endm

.macro ADDRESS to, name
    movw \to, #:lower16:\name
    movt \to, #:upper16:\name
.endm

/* to = the step from which whole rounds cover -`to` bytes of inputs. */
.macro FIND_ENTRY to, temporary, kind
    .ifc \kind, strip /* the fraction of 2^32 that is left over, in thirds */
    ADDRESS \temporary, PER_STRIP_ROUND
    mul \to, \to, \temporary
    add \to, \to, #1 << 27
    lsr \to, \to, #30
    .elseif \kind == 3 /* a step is 9 times a power of two bytes, and 9 is 1 modulo the number of steps */
    ubfx \to, \to, #3, #2
    .elseif \kind == 2
    ubfx \to, \to, #2, #3
    .else
    ubfx \to, \to, #2, #2
    .endif
    movw \temporary, #:lower16:(.Lsecond_step_\kind - .Lround_\kind)
    mul \to, \to, \temporary
    adr.w \temporary, .Lround_\kind
    add \to, \temporary
    orr \to, \to, #1
.endm

/* Runs the job in r0. `next` is the finish that the rounds fall into, if there is one. */
.macro ENTER kind, next, first_entry
    ldr r1, [r0, #JOB_FINISH]
    ldr r2, [r0, #JOB_INPUTS]
    ldr r3, [r0, #JOB_END]
    subs r2, r2, r3
    FIND_ENTRY r2, r3, \kind
    .ifb \next
    mov r12, #0
    .else
    ADDRESS r12, \next
    .endif
    .ifb \first_entry
    mov r3, r2
    .else
    ADDRESS r3, \first_entry
    .endif
    b.w crumb_tile_open
.endm

.macro BEGIN_GROUP entry=ENTRY
    mov r7, #0
    mov r8, #0
    umull r9, r10, r7, r7
    umull r11, r12, r7, r7
    ldr pc, [sp, #\entry]
.endm

/* Ends a group whose outputs reach up to x0. x2 is OUT_END. */
.macro END_GROUP
    str x0, [sp, #OUT]
    cmp x0, x2
    beq 1f
    BEGIN_GROUP
1:  b.w next_tile
.endm

FUNCTION crumb_tile_open
    push {r0-r11, lr}
    sub sp, #JOB - NEXT
    mov lr, r0
    ldr r4, [lr, #JOB_STORE]
    ldr r5, [lr, #JOB_START]
    orrs r5, r4
    beq 1f
    ADDRESS r1, add_start
1:  str r1, [sp]
    subs r12, r1
    it ne
    movne r12, #1
    ldm lr, {r0-r10}
    subs r1, #4
    subs r2, #4
    sub r2, r2, r12
    push {r1-r10}
    mov mask, r3
    BEGIN_GROUP FIRST_ENTRY

/* Since sums wrap, the accumulators can get their start at the end. */
LABEL add_start
    ldr word, [sp, #JOB]
    ldr x2, [sp, #OUT_END]
    ldr x0, [word, #JOB_START]
    ldr x1, [word, #JOB_STORE]
    .irp accumulator, r7, r8, r9, r10, r11, r12
    add \accumulator, x0
    .endr
    cbnz x1, 2f
    ldr pc, [sp, #FINISH]
2:  ldr x0, [sp, #OUT]
    ldr inputs, [sp, #INPUTS]
    stm x0!, {r7-r12}
    END_GROUP

LABEL next_tile
    ldr r7, [sp, #TILES]
    subs r7, #1
    beq 3f
    ldr r8, [sp, #JOB]
    ldr r9, [sp, #SECOND]
    ldr r10, [sp, #END]
    ldr weights, [r8, #JOB_WEIGHTS]
    ldr r11, [r8, #JOB_CHANNELS]
    ldr x1, [r8, #JOB_INPUTS]
    ldr word, [r8, #JOB_END]
    ldr x0, [r8, #JOB_OUT]
    ldr operand, [r8, #JOB_OUT_END]
    str r7, [sp, #TILES]
    str r11, [sp, #CHANNELS]
    subs word, word, x1
    add inputs, word
    add r10, word
    str inputs, [sp, #INPUTS]
    str r10, [sp, #END]
    add r9, r9, r9, lsl #1
    add x2, r9
    subs x0, x0, operand
    add x0, x2
    str x0, [sp, #OUT]
    str x2, [sp, #OUT_END]
    BEGIN_GROUP FIRST_ENTRY
3:  add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_tile_open

/* ---- Finishing lanes ---- */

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

.macro FINISH_GROUP bits, residual
    ldr lr, [sp, #CHANNELS]
    .if \bits == 3
    LOAD_THREE sp, SUMS
    .else
    LOAD_SUMS
    .endif
    LOAD_CHANNEL 1
    FINISH_ACCUMULATOR \bits, 0, r7, r8, r9, \residual
    .if \bits == 3
    LOAD_THREE sp, (SUMS + 12)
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
    ldr x1, [sp, #SECOND]
    ldr word, [sp, #THIRD]
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr mask, [sp, #MASK]
    str r9, [x0, word]
    str r8, [x0, x1]
    str r7, [x0], #4
    END_GROUP
.endm

.macro RESIDUAL_FINISH bits
FUNCTION crumb_finish_\bits\()_residual
    str weights, [sp, #WEIGHTS]
    ldr word, [sp, #JOB]
    ldr x0, [sp, #OUT]
    ldr x1, [sp, #SECOND]
    ldr x2, [sp, #THIRD]
    ldr operand, [word, #JOB_RESIDUAL_DISTANCE]
    ldr weights, [word, #JOB_RESIDUAL_SCALE]
    add x0, operand
    ldr x1, [x0, x1]
    ldr x2, [x0, x2]
    ldr x0, [x0]
    str x0, [sp, #RESIDUAL]
    str x1, [sp, #RESIDUAL + 4]
    str x2, [sp, #RESIDUAL + 8]
    FINISH_GROUP \bits, RESIDUAL
END_FUNCTION crumb_finish_\bits\()_residual
.endm

RESIDUAL_FINISH 2
RESIDUAL_FINISH 3

/* ---- Finishing two channels of 32 bits, at any shift ---- */

.macro SCALE_CHANNEL a0, a1, a2
    ldrsh word, [lr]
    ldrsh inputs, [lr, #2]
    ldr operand, [lr, #4]
    add lr, #8
    .irp accumulator, \a0, \a1, \a2
    mla \accumulator, \accumulator, word, operand
    .endr
    mla \a0, x0, inputs, \a0
    mla \a1, x1, inputs, \a1
    mla \a2, x2, inputs, \a2
.endm

/* lr = the first pixel's residuals; operand = their scale. */
.macro ADD_RESIDUALS first, second, distance
    ldrh inputs, [lr, \distance]
    uxtb x2, inputs
    lsrs inputs, #8
    mla \first, x2, operand, \first
    mla \second, inputs, operand, \second
.endm

.macro SATURATE_TWO first, second, out_bits
    asr \first, \first, x2
    asr \second, \second, x2
    .if \out_bits == 8
    usat \first, #8, \first
    usat \second, #8, \second
    orr \first, \first, \second, lsl #8
    .else
    ssat \first, #16, \first
    ssat \second, #16, \second
    pkhbt \first, \first, \second, lsl #16
    .endif
.endm

/* Leaves the end of its outputs in x0. */
.macro FINISH_TWO out_bits
    ldr lr, [sp, #CHANNELS]
    LOAD_SUMS
    SCALE_CHANNEL r7, r8, r9
    SCALE_CHANNEL r10, r11, r12
    str lr, [sp, #CHANNELS]
    ldr lr, [sp, #JOB]
    ldr x0, [sp, #OUT]
    ldr x1, [sp, #SECOND]
    ldr word, [sp, #THIRD]
    ldr x2, [lr, #JOB_SHIFT]
    .if \out_bits == 8
    ldr operand, [lr, #JOB_RESIDUAL_SCALE]
    cbnz operand, 5f
    .endif
4:  SATURATE_TWO r7, r10, \out_bits
    SATURATE_TWO r8, r11, \out_bits
    SATURATE_TWO r9, r12, \out_bits
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr mask, [sp, #MASK]
    .if \out_bits == 8
    strh r9, [x0, word]
    strh r8, [x0, x1]
    strh r7, [x0], #2
    .else
    str r9, [x0, word]
    str r8, [x0, x1]
    str r7, [x0], #4
    .endif
.endm

.macro WITH_RESIDUALS out_bits
    .if \out_bits == 8
5:  str x2, [sp, #WEIGHTS]
    ldr lr, [lr, #JOB_RESIDUAL_DISTANCE]
    add lr, x0
    ADD_RESIDUALS r7, r10, #0
    ADD_RESIDUALS r8, r11, x1
    ADD_RESIDUALS r9, r12, word
    ldr x2, [sp, #WEIGHTS]
    b 4b
    .endif
.endm

/* Parts an accumulator's lanes, of x0 bits, into it and `high`. */
.macro SPLIT accumulator, high
    asr \high, \accumulator, x0
    lsl x1, \high, x0
    sub \accumulator, x1
.endm

.irp out_bits, 8, 16
FUNCTION crumb_finish_wide_\out_bits
    FINISH_TWO \out_bits
    END_GROUP
    WITH_RESIDUALS \out_bits
END_FUNCTION crumb_finish_wide_\out_bits

FUNCTION crumb_finish_split_\out_bits
    str r10, [sp, #CARRIED]
    str r11, [sp, #CARRIED + 4]
    str r12, [sp, #CARRIED + 8]
    movs x1, #1
2:  str x1, [sp, #CHUNK] /* whether the second accumulators are still to come */
    ubfx x0, mask, #13, #1
    rsb x0, x0, #14
    SPLIT r7, r10
    SPLIT r8, r11
    SPLIT r9, r12
    FINISH_TWO \out_bits
    ldr x1, [sp, #CHUNK]
    cbnz x1, 3f
    END_GROUP
    WITH_RESIDUALS \out_bits
3:  str x0, [sp, #OUT]
    ldr inputs, [sp, #END]
    ldr r7, [sp, #CARRIED]
    ldr r8, [sp, #CARRIED + 4]
    ldr r9, [sp, #CARRIED + 8]
    adds inputs, #1
    movs x1, #0
    b 2b
END_FUNCTION crumb_finish_split_\out_bits
.endr

/* ---- The kernels ---- */

.macro GO_TO_NEXT
    ldr x0, [sp, #SKIP]
    ldr x1, [sp, #NEXT]
    add weights, x0
    bx x1
.endm

FUNCTION crumb_tile_2
    ENTER 2, crumb_finish_2
2:  GO_TO_NEXT
    ROUNDS 2, 8
    bhi 2b
    .weak crumb_finish_2
LABEL crumb_finish_2
    FINISH_GROUP 2, 0
END_FUNCTION crumb_tile_2

FUNCTION crumb_tile_strip
    ENTER strip
    ROUNDS strip, 3
    GO_TO_NEXT
END_FUNCTION crumb_tile_strip

.irp bits, 8, 16
FUNCTION crumb_tile_\bits
    ENTER \bits
    ROUNDS \bits, 4
    ldr pc, [sp, #NEXT]
END_FUNCTION crumb_tile_\bits
.endr

/* Adds the low lanes of a pixel's two accumulators to the halves of `carried`. `word` masks them. */
.macro CARRY carried, first, second
    pkhbt operand, \first, \second, lsl #16
    ands operand, word
    add \carried, operand
.endm

/* Puts the totals where the finish takes them from: their low bits in the lanes, and the rest beside the sums. */
.macro RESTORE p, carried, first, second
    bfi \first, \carried, #0, #13
    strh \carried, [sp, #SUMS + 2 + 4 * \p]
    lsrs \carried, #16
    bfi \second, \carried, #0, #13
    strh \carried, [sp, #SUMS + 14 + 4 * \p]
.endm

FUNCTION crumb_tile_3
    ENTER 3, crumb_finish_3, begin_tile_3
LABEL begin_tile_3
    ldr word, [sp, #END]
    ldr operand, [sp, #JOB]
    adds word, #1
    bic word, word, #1
    LOAD_THREE word, (4 - QUAD_BYTES)
    ldr word, [operand, #JOB_CHUNKS]
    add operand, sp, #SUMS
    stm operand!, {x0, x1, x2}
    stm operand!, {x0, x1, x2}
    cbnz word, 1f
    ldr pc, [sp, #ENTRY]
1:  ldr x0, [word]
    rsbs x0, x0, #0
    FIND_ENTRY x0, x1, 3
    str x0, [sp, #ENTRY]
    ADDRESS x1, end_of_chunk
    str x1, [sp, #NEXT]
    mov operand, x0
    b .Lrewind
2:  GO_TO_NEXT
    ROUNDS 3, 4
    bhi 2b
    .weak crumb_finish_3
LABEL crumb_finish_3
    FINISH_GROUP 3, 0

LABEL end_of_chunk /* the high lanes stay in the accumulators */
    mvn word, #0xe000e000
    LOAD_THREE sp, CARRIED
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
    add operand, inputs
    subs operand, #1
    str operand, [sp, #END]
    FIND_ENTRY x0, x1, 3
    bx x0
1:  RESTORE 0, x0, r7, r10
    RESTORE 1, x1, r8, r11
    RESTORE 2, x2, r9, r12
    ldr word, [sp, #JOB]
    ldr operand, [sp, #FINISH]
    ldr word, [word, #JOB_CHUNKS]
.Lrewind: /* makes the first of the chunks at `word` the next to run, and goes to `operand` */
    ldr x1, [sp, #INPUTS]
    ldr x0, [word], #4
    add x0, x1
    subs x0, #1
    str x0, [sp, #END]
    str word, [sp, #CHUNK]
    movs x0, #0
    str x0, [sp, #CARRIED]
    str x0, [sp, #CARRIED + 4]
    str x0, [sp, #CARRIED + 8]
    bx operand
END_FUNCTION crumb_tile_3

#endif
