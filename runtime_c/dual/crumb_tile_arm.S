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
    MULTIPLY operand, first0, first1, first2, \xa, \xb, \xc
    UNPACK \bits, \second
    MULTIPLY operand, second0, second1, second2, \xa, \xb, \xc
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
    MULTIPLY mask, first0, first1, first2
    MULTIPLY word, second0, second1, second2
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

/* On entering: */
given   .req r0
next    .req r1
entry   .req r2
first_entry .req r3
follows .req r12
copied  .req lr
/* Between tiles, when the accumulators are free: */
tiles   .req r7
job     .req r8
pitch   .req r9
end     .req r10
records .req r11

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

/* Runs the job. The rounds fall into `epilogue`, and a tile starts at `begin`, if those are given. */
.macro ENTER kind, epilogue, begin
    ldr next, [given, #JOB_EPILOGUE]
    ldr entry, [given, #JOB_INPUTS]
    ldr first_entry, [given, #JOB_END]
    subs entry, entry, first_entry
    FIND_ENTRY entry, first_entry, \kind
    .ifb \epilogue
    mov follows, #0
    .else
    ADDRESS follows, \epilogue
    .endif
    .ifb \begin
    mov first_entry, entry
    .else
    ADDRESS first_entry, \begin
    .endif
    b.w crumb_tile_open
.endm

FUNCTION crumb_tile_open
    push {r0-r11, lr} /* the first four become JOB, EPILOGUE, ENTRY and FIRST_ENTRY */
    sub sp, #JOB - NEXT
    mov copied, given
    ldr x2, [copied, #JOB_STORE]
    ldr word, [copied, #JOB_START]
    orrs word, x2
    beq 1f
    ADDRESS next, add_start
1:  str next, [sp]
    subs follows, next
    it ne
    movne follows, #1 /* the byte by which END is short */
    ldm copied, {r0-r10} /* the fields up to `skip`: x0 gets `end`, and x1 `mask` */
    subs inputs, #4
    subs x0, #4
    sub x0, x0, follows
    push {r1-r10}
    mov mask, x1
    BEGIN_GROUP FIRST_ENTRY

/* Since sums wrap, the accumulators can get their start at the end. */
LABEL add_start
    ldr word, [sp, #JOB]
    ldr x2, [sp, #OUT_END]
    ldr x0, [word, #JOB_START]
    ldr x1, [word, #JOB_STORE]
    .irp accumulator, first0, first1, first2, second0, second1, second2
    add \accumulator, x0
    .endr
    cbnz x1, 2f
    ldr pc, [sp, #EPILOGUE]
2:  ldr x0, [sp, #OUT]
    ldr inputs, [sp, #INPUTS]
    stm x0!, {first0, first1, first2, second0, second1, second2}
    END_GROUP

    .weak crumb_tile_next
LABEL crumb_tile_next
    ldr tiles, [sp, #TILES]
    subs tiles, #1
    beq 3f
    ldr job, [sp, #JOB]
    ldr pitch, [sp, #SECOND]
    ldr end, [sp, #END]
    ldr weights, [job, #JOB_WEIGHTS]
    ldr records, [job, #JOB_CHANNELS]
    ldr x1, [job, #JOB_INPUTS]
    ldr word, [job, #JOB_END]
    ldr x0, [job, #JOB_OUT]
    ldr operand, [job, #JOB_OUT_END]
    str tiles, [sp, #TILES]
    str records, [sp, #CHANNELS]
    subs word, word, x1
    add inputs, word
    add end, word
    str inputs, [sp, #INPUTS]
    str end, [sp, #END]
    add pitch, pitch, pitch, lsl #1
    add x2, pitch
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
    CARRY x0, first0, second0
    CARRY x1, first1, second1
    CARRY x2, first2, second2
    ldr word, [sp, #CHUNK]
    ldr operand, [word], #4
    cbz operand, 1f
    str word, [sp, #CHUNK]
    str x0, [sp, #CARRIED]
    str x1, [sp, #CARRIED + 4]
    str x2, [sp, #CARRIED + 8]
    .irp accumulator, first0, first1, first2, second0, second1, second2
    bfc \accumulator, #0, #13
    .endr
    rsbs x0, operand, #0
    add operand, inputs
    subs operand, #1
    str operand, [sp, #END]
    FIND_ENTRY x0, x1, 3
    bx x0
1:  RESTORE 0, x0, first0, second0
    RESTORE 1, x1, first1, second1
    RESTORE 2, x2, first2, second2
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
