/* The loops of crumb_quads.h for Thumb-2 with DSP instructions. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

    .equ QUAD_BYTES, 36

quad .req r0 /* r10 to r12 are the pixels' norms */
w0   .req r4
w1   .req r5
w2   .req r6
zero .req r8
end  .req r9

/* ---- A word at a time ---- */

.macro WIDEN_WORD word, norm
    usada8 \norm, \word, zero, \norm
    uxtb16 r7, \word
    uxtb16 \word, \word, ror #8
.endm

.macro STORE_NORMS quads_back
    str r10, [quad, #-12 - QUAD_BYTES * \quads_back]
    str r11, [quad, #-8 - QUAD_BYTES * \quads_back]
    str r12, [quad, #-4 - QUAD_BYTES * \quads_back]
.endm

/* Widens w0 to w2, and moves `step` quads on. `quad` points at the pairs. */
.macro WIDEN step, norms=0
    WIDEN_WORD w2, r12
    str r7, [quad, #8]
    str w2, [quad, #20]
    WIDEN_WORD w1, r11
    str r7, [quad, #4]
    str w1, [quad, #16]
    WIDEN_WORD w0, r10
    str w0, [quad, #12]
    .if \norms
    STORE_NORMS 0
    .endif
    str r7, [quad], #QUAD_BYTES * \step
.endm

.macro CLEAR_NORMS
    mov r10, #0
    umull r11, r12, r10, r10
.endm

/* r1 = in, r2 = depth, r3 = the end of the last tile, lr = the greatest norm */
.macro WIDEN_PIXELS
    ldr w2, [r1, r2, lsl #1]
    ldr w1, [r1, r2]
    ldr w0, [r1], #4
    WIDEN 1
.endm

FUNCTION crumb_quads_from_pixels
    push {r4-r11, lr}
    adds quad, #12
    add r4, r2, r2, lsl #3 /* the bytes of a tile */
    mla r3, r3, r4, quad
    mov zero, #0
    mov lr, #0
1:  add end, r2, r2, lsl #3
    add end, quad
    CLEAR_NORMS
    lsls r7, r2, #30
    bcs 3f /* an odd number of quads */
2:  WIDEN_PIXELS
3:  WIDEN_PIXELS
    cmp quad, end
    bne 2b
    STORE_NORMS 1
    .irp norm, r10, r11, r12
    cmp lr, \norm
    it lo
    movlo lr, \norm
    .endr
    add r1, r1, r2, lsl #1
    cmp quad, r3
    bne 1b
    mov r0, lr
    pop {r4-r11, pc}
END_FUNCTION crumb_quads_from_pixels

/* r1 to r3 = the run's three sources, lr = the list. The frame is the base, the list's end and `quads`. */
.macro WIDEN_RUN step
    ldr w0, [r1], #4
    ldr w1, [r2], #4
    ldr w2, [r3], #4
    WIDEN \step, (\step % 2)
.endm

.macro FROM_RUNS name, step
FUNCTION \name
    push {r4-r11, lr}
    ldr lr, [r2]
    ldr r3, [r2, #8]
    ldr r2, [r2, #4]
    push {r1-r3}
    adds quad, #12
    mov zero, #0
    CLEAR_NORMS
1:  ldr r4, [sp]
    ldr r5, [sp, #8]
    ldr r2, [lr, #4]
    ldr r3, [lr, #8]
    ldr r1, [lr], #12
    add r1, r4
    add r2, r4
    add r3, r4
    movs r6, #QUAD_BYTES * \step
    mla end, r5, r6, quad
    lsrs r5, #1
    bcs 3f
2:  WIDEN_RUN \step
3:  WIDEN_RUN \step
    cmp quad, end
    bne 2b
    ldr r4, [sp, #4]
    cmp lr, r4
    bne 1b
    .if \step == 2
    STORE_NORMS 2
    .endif
    add sp, #12
    pop {r4-r11, pc}
END_FUNCTION \name
.endm

FROM_RUNS crumb_quads_from_runs, 1
FROM_RUNS crumb_alternate_quads_from_runs, 2

/* ---- A byte at a time ----
 *
 * r7 to r9 are the corners, and r10 to r12 sum both halves of the pairs. `quad` and `taps` stay one word behind. */

/* The frame. */
    .equ TILE_END, 0
    .equ TAPS, 4
    .equ TILE_BYTES, 8
    .equ REPEATS, 12 /* negated */
    .equ ADVANCE, 16
    .equ TILES, 20
    .equ FRAME, 24

taps .req r2

.macro GATHER_PAIR k
    .if \k == 0
    ldrh r4, [taps, #4]
    ldrh lr, [taps, #12]
    .else
    ldrh r4, [taps, #8]
    ldrh lr, [taps, #16]!
    .endif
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
    str r1, [quad, #16 + 12 * \k]
    str r3, [quad, #20 + 12 * \k]
    .if \k == 0
    str r4, [quad, #24]
    .else
    str r4, [quad, #QUAD_BYTES]!
    .endif
.endm

.macro STORE_SUM p, halves, last_pair
    lsr r6, \halves, #16
    uxtah r6, r6, \halves
    smlatb r6, \last_pair, r5, r6
    str r6, [quad, #4 - QUAD_BYTES + 4 * \p]
.endm

FUNCTION crumb_quads_from_taps
    push {r4-r11, lr}
    ldm r0, {r0, r2-r9}
    movs r1, #QUAD_BYTES
    muls r3, r1, r3
    rsbs r4, r4, #0
    subs taps, #4
    subs quad, #4
    push {r1-r6}
1:  add r3, quad
    str r3, [sp, #TILE_END]
    CLEAR_NORMS
2:  GATHER_PAIR 0
    GATHER_PAIR 1
    ldr r5, [sp, #TILE_END]
    cmp quad, r5
    bne 2b
    ldr r5, [sp, #REPEATS]
    ldr lr, [sp, #ADVANCE]
    ldr taps, [sp, #TAPS]
    STORE_SUM 0, r10, r1
    STORE_SUM 1, r11, r3
    STORE_SUM 2, r12, r4
    add r7, lr
    add r8, lr
    add r9, lr
    ldr r1, [sp, #TILES]
    ldr r3, [sp, #TILE_BYTES]
    subs r1, #1
    str r1, [sp, #TILES]
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_quads_from_taps

#endif
