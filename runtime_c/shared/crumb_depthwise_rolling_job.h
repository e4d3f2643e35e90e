/* The offsets in a crumb_rolling_job, for the assembler files of crumb_depthwise_rolling.h. */
#ifndef CRUMB_DEPTHWISE_ROLLING_JOB_H
#define CRUMB_DEPTHWISE_ROLLING_JOB_H

#include "crumb_asm.h"

/* clang-format off */
#if defined(__ASSEMBLER__) && (defined(CRUMB_THUMB1) || defined(CRUMB_THUMB2))
    .equ WEIGHTS, 0
    .equ BIAS, 4
    .equ FIRST_BIAS, 8
    .equ END_PADDING, 12
    .equ IN, 16
    .equ OUT, 20
    .equ LINES, 24
    .equ ROWS, 28
    .equ ALONG, 32
    .equ ACROSS, 36
    .equ SPAN, 40
    .equ IN_SKIP, 44
    .equ OUT_SKIP, 48
    .equ PRELOAD, 52
    .equ PADDED_END, 53
    .equ SHIFT, 54
#endif
/* clang-format on */

#endif
