/* The lines of crumb_depthwise_rolling.h in Thumb-2. */
#include "crumb_depthwise_rolling_job.h"
#ifdef CRUMB_THUMB2

    .equ USUAL_SHIFT, 12

/* The stack frame: what the registers have no room for. */
    .equ LAST_TAPS, 0 /* of each row */
    .equ MY_BIAS, 12
    .equ MY_ALONG, 16
    .equ MY_SHIFT, 20 /* with `odd` in the next byte, which shifting ignores */
    .equ JOB, 24
    .equ LINES_LEFT, 28
    .equ LINE_END, 32
    .equ FRAME, 36

/* r0 in, r1 out, r2 across, r3 input, r4 the finished sum, r5 and r6 the sums that lack one column and two,
 * r7 temporary, r8-r12 and lr each row's first two taps. With two rows, r12 and lr are their last taps.
 *
 * A load that follows another takes one cycle instead of two, so weights are loaded beside the inputs. */

/* Loads a column and adds it to the sums that are named: with tap 2 to `finish`, and so on. */
.macro COLUMN rows, finish, older, newer
    ldrb r3, [r0]
    .if \finish && \rows == 3
    ldr r4, [sp, #LAST_TAPS]
    .endif
    .if \newer
    ldr r7, [sp, #MY_BIAS]
    .endif
    .if \finish && \rows == 3
    mla r4, r3, r4, r5
    .elseif \finish
    mla r4, r3, r12, r5
    .endif
    .if \older
    mla r5, r3, r9, r6
    .endif
    .if \newer
    mla r6, r3, r8, r7
    .endif

    ldrb r3, [r0, r2]
    .if \rows == 3
    LATER_ROW 1, r10, r11, \finish, \older, \newer
    ldrb r3, [r0, r2, lsl #1]
    LATER_ROW 2, r12, lr, \finish, \older, \newer
    ldr r7, [sp, #MY_ALONG]
    .else
    ldr r7, [sp, #MY_ALONG]
    .if \finish
    mla r4, r3, lr, r4
    .endif
    LATER_ROW 1, r10, r11, 0, \older, \newer
    .endif
.endm

.macro LATER_ROW row, tap0, tap1, finish, older, newer
    .if \finish
    ldr r7, [sp, #LAST_TAPS + 4 * \row]
    mla r4, r3, r7, r4
    .endif
    .if \older
    mla r5, r3, \tap1, r5
    .endif
    .if \newer
    mla r6, r3, \tap0, r6
    .endif
.endm

/* `shift` is a constant, which costs nothing, or 0 for the one in the frame. */
.macro WRITE shift
    .if \shift
    usat r4, #8, r4, asr #\shift
    .else
    ldr r3, [sp, #MY_SHIFT]
    asrs r4, r3
    usat r4, #8, r4
    .endif
    strb r4, [r1]
.endm

/* One output. If it is the `last` of a pass through the loop, it is compared with the end. */
.macro OUTPUT rows, stride, shift, last
    .if \stride == 2
    COLUMN \rows, 0, 1, 0
    add r0, r7
    .endif
    COLUMN \rows, 1, (2 - \stride), 1
    .if \last && \shift
    ldr r3, [sp, #LINE_END]
    .endif
    WRITE \shift
    .if \last && !\shift
    ldr r3, [sp, #LINE_END]
    .endif
    add r0, r7
    add r1, r7
    .if \last
    cmp r1, r3
    .endif
.endm

/* Starts with r7 pointing to the job. */
.macro EACH_LINE rows, stride
1:  ldr r6, [r7, #FIRST_BIAS]
    ldr r3, [r7, #SPAN]
    ldrb r4, [r7, #PRELOAD]
    add r3, r1
    str r3, [sp, #LINE_END]
    .if \stride == 2
    cbz r4, 7f
    .endif
2:  COLUMN \rows, 0, (2 - \stride), 1
    add r0, r7
    subs r4, #1
    bne 2b
7:  ldr r4, [sp, #MY_SHIFT]
    .if \stride == 1
    cmp r4, #USUAL_SHIFT + 256
    beq 6f
    .endif
    ldr r3, [sp, #LINE_END]
    cmp r1, r3
    beq 4f
    .if \stride == 1
    cmp r4, #USUAL_SHIFT
    bne 8f
3:  OUTPUT \rows, 1, USUAL_SHIFT, 0
6:  OUTPUT \rows, 1, USUAL_SHIFT, 1
    .else
3:  OUTPUT \rows, 2, 0, 1
    .endif
    bne 3b

4:  ldr r7, [sp, #JOB]
    ldrb r3, [r7, #PADDED_END]
    ldr r4, [r7, #END_PADDING]
    cbz r3, 5f
    .if \stride == 2
    COLUMN \rows, 0, 1, 0
    add r0, r7
    ldr r7, [sp, #JOB]
    .endif
    add r4, r5
    WRITE 0
5:  ldr r3, [r7, #IN_SKIP]
    ldr r4, [r7, #OUT_SKIP]
    ldr r5, [sp, #LINES_LEFT]
    add r0, r3
    add r1, r4
    subs r5, #1
    str r5, [sp, #LINES_LEFT]
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
    .if \stride == 1
8:  OUTPUT \rows, 1, 0, 1
    bne 8b
    b 4b
    .endif
.endm

.macro ROLLING name, stride
FUNCTION \name
    push {r4-r11, lr}
    mov r7, r0
    ldr r0, [r7, #WEIGHTS]
    ldr r4, [r7, #BIAS]
    ldr r5, [r7, #ALONG]
    ldrh r6, [r7, #SHIFT]
    ldr r8, [r7, #LINES]
    ldr r3, [r7, #ROWS]
    push {r4-r9}
    ldr r8, [r0]
    ldr r9, [r0, #4]
    ldr r12, [r0, #8]
    ldr r10, [r0, #12]
    ldr r11, [r0, #16]
    ldr lr, [r0, #20]
    mov r4, r0
    ldr r0, [r7, #IN]
    ldr r1, [r7, #OUT]
    ldr r2, [r7, #ACROSS]
    sub sp, #MY_BIAS
    cmp r3, #3
    beq 9f
    EACH_LINE 2, \stride
9:  str r12, [sp, #LAST_TAPS]
    str lr, [sp, #LAST_TAPS + 4]
    ldr r12, [r4, #24]
    ldr lr, [r4, #28]
    ldr r3, [r4, #32]
    str r3, [sp, #LAST_TAPS + 8]
    EACH_LINE 3, \stride
END_FUNCTION \name
.endm

ROLLING crumb_rolling_stride1, 1
ROLLING crumb_rolling_stride2, 2
#endif
