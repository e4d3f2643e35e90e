/* The kernels of crumb_tile.h for Thumb-2 with DSP instructions.
 *
 * Each is an unrolled round of identical steps, entered part-way so that any number of steps works. Loads are kept
 * together, since each after the first then takes one cycle. */
#include "crumb_tile_frame.h"
#ifdef CRUMB_ARM_DSP

    .equ PER_COLUMNS_ROUND, 19884108 /* 2^32 over the bytes of inputs in a round of crumb_tile_columns */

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

/* Pair k of a tile's five columns, times three taps. `first` is the place of the first tap's operands. */
.macro COLUMNS_PAIR k, first, last=0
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

.macro STEP_columns last
    COLUMNS_PAIR 0, 0
    COLUMNS_PAIR 1, 8, \last
.endm

/* Rounds of this many steps. The flags then say `hi`, unless the epilogue that follows them is due. */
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
    .ifc \kind, columns /* the fraction of 2^32 that is left over, in thirds */
    ADDRESS \temporary, PER_COLUMNS_ROUND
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

/* Runs the job in r0. `next` is the epilogue that the rounds fall into, if there is one. */
.macro ENTER kind, next, first_entry
    ldr r1, [r0, #JOB_EPILOGUE]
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
    ldr pc, [sp, #EPILOGUE]
2:  ldr x0, [sp, #OUT]
    ldr inputs, [sp, #INPUTS]
    stm x0!, {r7-r12}
    END_GROUP

    .weak crumb_tile_next
LABEL crumb_tile_next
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

/* ---- The kernels ---- */

.macro GO_TO_NEXT
    ldr x0, [sp, #SKIP]
    ldr x1, [sp, #NEXT]
    add weights, x0
    bx x1
.endm

FUNCTION crumb_tile_2
    ENTER 2, crumb_epilogue_2
2:  GO_TO_NEXT
    ROUNDS 2, 8
    bhi 2b
    .weak crumb_epilogue_2
LABEL crumb_epilogue_2
    REQUANTIZE_GROUP 2, 0
END_FUNCTION crumb_tile_2

FUNCTION crumb_tile_columns
    ENTER columns
    ROUNDS columns, 3
    GO_TO_NEXT
END_FUNCTION crumb_tile_columns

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

/* Puts the totals where the epilogue takes them from: their low bits in the lanes, and the rest beside the sums. */
.macro RESTORE p, carried, first, second
    bfi \first, \carried, #0, #13
    strh \carried, [sp, #SUMS + 2 + 4 * \p]
    lsrs \carried, #16
    bfi \second, \carried, #0, #13
    strh \carried, [sp, #SUMS + 14 + 4 * \p]
.endm

FUNCTION crumb_tile_3
    ENTER 3, crumb_epilogue_3, begin_tile_3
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
    .weak crumb_epilogue_3
LABEL crumb_epilogue_3
    REQUANTIZE_GROUP 3, 0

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
    ldr operand, [sp, #EPILOGUE]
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
