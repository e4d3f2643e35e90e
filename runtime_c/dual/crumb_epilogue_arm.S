/* The epilogues of crumb_epilogue.h for Thumb-2 with DSP instructions. The two plain ones are in crumb_tile_arm.S,
 * where their kernels fall into them. */
#include "crumb_tile_frame.h"
#ifdef CRUMB_ARM_DSP

.macro RESIDUAL_EPILOGUE bits
FUNCTION crumb_epilogue_\bits\()_residual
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
    REQUANTIZE_GROUP \bits, RESIDUAL
END_FUNCTION crumb_epilogue_\bits\()_residual
.endm

RESIDUAL_EPILOGUE 2
RESIDUAL_EPILOGUE 3

/* ---- Requantizing two channels of 32 bits, at any shift ---- */

job       .req lr
residuals .req lr

.macro SCALE_CHANNEL a0, a1, a2
    ldrsh word, [record]
    ldrsh inputs, [record, #2]
    ldr operand, [record, #4]
    add record, #8
    .irp accumulator, \a0, \a1, \a2
    mla \accumulator, \accumulator, word, operand
    .endr
    mla \a0, x0, inputs, \a0
    mla \a1, x1, inputs, \a1
    mla \a2, x2, inputs, \a2
.endm

/* `residuals` points at the first pixel's, and `operand` is their scale. */
.macro ADD_RESIDUALS first, second, distance
    ldrh inputs, [residuals, \distance]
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
.macro REQUANTIZE_TWO out_bits
    ldr record, [sp, #CHANNELS]
    LOAD_SUMS
    SCALE_CHANNEL first0, first1, first2
    SCALE_CHANNEL second0, second1, second2
    str record, [sp, #CHANNELS]
    ldr job, [sp, #JOB]
    ldr x0, [sp, #OUT]
    ldr x1, [sp, #SECOND]
    ldr word, [sp, #THIRD]
    ldr x2, [job, #JOB_SHIFT]
    .if \out_bits == 8
    ldr operand, [job, #JOB_RESIDUAL_SCALE]
    cbnz operand, 5f
    .endif
4:  SATURATE_TWO first0, second0, \out_bits
    SATURATE_TWO first1, second1, \out_bits
    SATURATE_TWO first2, second2, \out_bits
    ldr x2, [sp, #OUT_END]
    ldr inputs, [sp, #INPUTS]
    ldr mask, [sp, #MASK]
    .if \out_bits == 8
    strh first2, [x0, word]
    strh first1, [x0, x1]
    strh first0, [x0], #2
    .else
    str first2, [x0, word]
    str first1, [x0, x1]
    str first0, [x0], #4
    .endif
.endm

.macro WITH_RESIDUALS out_bits
    .if \out_bits == 8
5:  str x2, [sp, #WEIGHTS]
    ldr residuals, [job, #JOB_RESIDUAL_DISTANCE]
    add residuals, x0
    ADD_RESIDUALS first0, second0, #0
    ADD_RESIDUALS first1, second1, x1
    ADD_RESIDUALS first2, second2, word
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
FUNCTION crumb_epilogue_wide_\out_bits
    REQUANTIZE_TWO \out_bits
    END_GROUP
    WITH_RESIDUALS \out_bits
END_FUNCTION crumb_epilogue_wide_\out_bits

FUNCTION crumb_epilogue_split_\out_bits
    str second0, [sp, #CARRIED]
    str second1, [sp, #CARRIED + 4]
    str second2, [sp, #CARRIED + 8]
    movs x1, #1
2:  str x1, [sp, #CHUNK] /* whether the second accumulators are still to come */
    ubfx x0, mask, #13, #1
    rsb x0, x0, #14
    SPLIT first0, second0
    SPLIT first1, second1
    SPLIT first2, second2
    REQUANTIZE_TWO \out_bits
    ldr x1, [sp, #CHUNK]
    cbnz x1, 3f
    END_GROUP
    WITH_RESIDUALS \out_bits
3:  str x0, [sp, #OUT]
    ldr inputs, [sp, #END]
    ldr first0, [sp, #CARRIED]
    ldr first1, [sp, #CARRIED + 4]
    ldr first2, [sp, #CARRIED + 8]
    adds inputs, #1
    movs x1, #0
    b 2b
END_FUNCTION crumb_epilogue_split_\out_bits
.endr

#endif
