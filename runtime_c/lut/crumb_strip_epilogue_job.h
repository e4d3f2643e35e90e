/* The offsets in a crumb_strip_epilogue, for the assembler files of crumb_strip_epilogue.h. */
#ifndef CRUMB_STRIP_EPILOGUE_JOB_H
#define CRUMB_STRIP_EPILOGUE_JOB_H

#include "crumb_asm.h"

/* clang-format off */
#if defined(__ASSEMBLER__) && (defined(CRUMB_THUMB1) || defined(CRUMB_THUMB2))
    .equ ROWS, 0
    .equ ROWS_END, 4
    .equ PITCH, 8
    .equ SHIFT, 12
    .equ RESIDUAL, 16
    .equ RESIDUAL_SCALE, 20
    .equ INPUT_SUMS, 24
#endif
/* clang-format on */

#endif
