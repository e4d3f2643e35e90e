/* The lines of crumb_depthwise_rolling.h in Thumb-1. */
#include "crumb_depthwise_rolling_job.h"
#ifdef CRUMB_THUMB1

/* The stack frame: what the registers have no room for. */
    .equ LATER_ROWS, 0 /* their weights */
    .equ MY_SHIFT, 24
    .equ JOB, 28
    .equ LINES_LEFT, 32
    .equ FRAME, 36

/* r0 in, r1 out, r2 across, r3 input, r4 the finished sum, r5 and r6 the sums that lack one column and two,
 * r7 temporary, r8 along, r9 the end of the span, r10 bias, r11, r12 and lr the first row's weights */

/* \sum = \weight * input + \onto */
.macro START_SUM sum, weight, onto
    mov \sum, \weight
    muls \sum, r3, \sum
    add \sum, \onto
.endm

.macro ADD_PRODUCT sum, row, tap
    ldr r7, [sp, #LATER_ROWS + 12 * (\row - 1) + 4 * \tap]
    muls r7, r3, r7
    adds \sum, r7
.endm

.macro LATER_ROW row, finish, older, newer
    .if \finish
    ADD_PRODUCT r4, \row, 2
    .endif
    .if \older
    ADD_PRODUCT r5, \row, 1
    .endif
    .if \newer
    ADD_PRODUCT r6, \row, 0
    .endif
.endm

/* Loads a column and adds it to the sums that are named: with tap 2 to `finish`, and so on. */
.macro COLUMN rows, finish, older, newer
    ldrb r3, [r0]
    .if \finish
    START_SUM r4, lr, r5
    .endif
    .if \older
    START_SUM r5, r12, r6
    .endif
    .if \newer
    START_SUM r6, r11, r10
    .endif
    ldrb r3, [r0, r2]
    LATER_ROW 1, \finish, \older, \newer
    .if \rows == 3
    lsls r3, r2, #1
    ldrb r3, [r0, r3]
    LATER_ROW 2, \finish, \older, \newer
    .endif
    add r0, r8
.endm

.macro WRITE
    ldr r3, [sp, #MY_SHIFT]
    asrs r4, r3
    cmp r4, #255
    bls 6f
    mvns r4, r4
    asrs r4, #31
6:  strb r4, [r1]
.endm

/* Starts with r7 pointing to the job. */
.macro EACH_LINE rows, stride
1:  ldr r6, [r7, #FIRST_BIAS]
    ldr r3, [r7, #SPAN]
    adds r3, r1
    mov r9, r3
    ldr r4, [r7, #PRELOAD]
    uxtb r4, r4
    .if \stride == 2
    cmp r4, #0
    beq 7f
    .endif
2:  COLUMN \rows, 0, (2 - \stride), 1
    subs r4, #1
    bne 2b
7:  cmp r1, r9
    beq 4f

3:  .if \stride == 2
    COLUMN \rows, 0, 1, 0
    .endif
    COLUMN \rows, 1, (2 - \stride), 1
    WRITE
    add r1, r8
    cmp r1, r9
    bne 3b

4:  ldr r7, [sp, #JOB]
    movs r3, #PADDED_END
    ldrb r3, [r7, r3]
    cmp r3, #0
    beq 5f
    .if \stride == 2
    COLUMN \rows, 0, 1, 0
    ldr r7, [sp, #JOB]
    .endif
    ldr r4, [r7, #END_PADDING]
    adds r4, r5
    WRITE
5:  ldr r3, [r7, #IN_SKIP]
    adds r0, r3
    ldr r3, [r7, #OUT_SKIP]
    adds r1, r3
    ldr r3, [sp, #LINES_LEFT]
    subs r3, #1
    str r3, [sp, #LINES_LEFT]
    beq 8f
    b 1b
8:  add sp, #FRAME
    RETURN_THUMB1
.endm

.macro ROLLING name, stride
FUNCTION \name
    SAVE_ALL_THUMB1
    movs r7, r0
    movs r1, #SHIFT
    ldrb r1, [r7, r1]
    movs r2, r7
    ldr r3, [r7, #LINES]
    push {r1-r3}
    ldr r0, [r7, #WEIGHTS]
    ldm r0!, {r1-r3}
    mov r11, r1
    mov r12, r2
    mov lr, r3
    ldr r1, [r7, #BIAS]
    mov r10, r1
    ldr r1, [r7, #ALONG]
    mov r8, r1
    ldm r0!, {r1-r3}
    ldr r4, [r7, #ROWS]
    cmp r4, #3
    bne 9f
    ldm r0!, {r4-r6}
9:  push {r1-r6}
    ldr r0, [r7, #IN]
    ldr r1, [r7, #OUT]
    ldr r2, [r7, #ACROSS]
    bne 10f
    b 11f
10: EACH_LINE 2, \stride
11: EACH_LINE 3, \stride
END_FUNCTION \name
.endm

ROLLING crumb_rolling_stride1, 1
ROLLING crumb_rolling_stride2, 2
#endif
