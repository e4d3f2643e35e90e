/* The loops of crumb_quads.h for Thumb-2 with DSP instructions. */
#include "crumb_asm.h"
#ifdef CRUMB_ARM_DSP

    .equ QUAD_BYTES, 36

quad .req r0
w0   .req r4
w1   .req r5
w2   .req r6
zero .req r8
end  .req r9
even .req r7 /* bytes 0 and 2 of a word */
norm0   .req r10
norm1   .req r11
norm2   .req r12

/* ---- A word at a time ---- */

.macro WIDEN_WORD word, norm
    usada8 \norm, \word, zero, \norm
    uxtb16 even, \word
    uxtb16 \word, \word, ror #8
.endm

.macro STORE_NORMS quads_back
    str norm0, [quad, #-12 - QUAD_BYTES * \quads_back]
    str norm1, [quad, #-8 - QUAD_BYTES * \quads_back]
    str norm2, [quad, #-4 - QUAD_BYTES * \quads_back]
.endm

/* Widens w0 to w2, and moves `step` quads on. `quad` points at the pairs. */
.macro WIDEN step, norms=0
    WIDEN_WORD w2, norm2
    str even, [quad, #8]
    str w2, [quad, #20]
    WIDEN_WORD w1, norm1
    str even, [quad, #4]
    str w1, [quad, #16]
    WIDEN_WORD w0, norm0
    str w0, [quad, #12]
    .if \norms
    STORE_NORMS 0
    .endif
    str even, [quad], #QUAD_BYTES * \step
.endm

.macro CLEAR_NORMS
    mov norm0, #0
    umull norm1, norm2, norm0, norm0
.endm

in      .req r1
depth   .req r2
last    .req r3 /* the count of tiles, and then the end of the last */
greatest .req lr

.macro WIDEN_PIXELS
    ldr w2, [in, depth, lsl #1]
    ldr w1, [in, depth]
    ldr w0, [in], #4
    WIDEN 1
.endm

FUNCTION crumb_quads_from_pixels
    push {r4-r11, lr}
    adds quad, #12
    add w0, depth, depth, lsl #3 /* the bytes of a tile */
    mla last, last, w0, quad
    mov zero, #0
    mov greatest, #0
1:  add end, depth, depth, lsl #3
    add end, quad
    CLEAR_NORMS
    lsls even, depth, #30
    bcs 3f /* an odd number of quads */
2:  WIDEN_PIXELS
3:  WIDEN_PIXELS
    cmp quad, end
    bne 2b
    STORE_NORMS 1
    .irp norm, norm0, norm1, norm2
    cmp greatest, \norm
    it lo
    movlo greatest, \norm
    .endr
    add in, in, depth, lsl #1
    cmp quad, last
    bne 1b
    mov r0, greatest
    pop {r4-r11, pc}
END_FUNCTION crumb_quads_from_pixels

from0   .req r1
from1   .req r2
from2   .req r3
list    .req lr

/* The frame is the base, the list's end and the quads of a run. */
.macro WIDEN_RUN step
    ldr w0, [from0], #4
    ldr w1, [from1], #4
    ldr w2, [from2], #4
    WIDEN \step, (\step % 2)
.endm

.macro FROM_RUNS name, step
FUNCTION \name
    push {r4-r11, lr}
    ldr list, [r2]
    ldr r3, [r2, #8]
    ldr r2, [r2, #4]
    push {r1-r3}
    adds quad, #12
    mov zero, #0
    CLEAR_NORMS
1:  ldr w0, [sp]
    ldr w1, [sp, #8]
    ldr from1, [list, #4]
    ldr from2, [list, #8]
    ldr from0, [list], #12
    add from0, w0
    add from1, w0
    add from2, w0
    movs w2, #QUAD_BYTES * \step
    mla end, w1, w2, quad
    lsrs w1, #1
    bcs 3f
2:  WIDEN_RUN \step
3:  WIDEN_RUN \step
    cmp quad, end
    bne 2b
    ldr w0, [sp, #4]
    cmp list, w0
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
 * The norms sum both halves of the pairs, each in 16 bits. `quad` and `taps` stay one word behind. */

/* The frame. */
    .equ TILE_END, 0
    .equ TAPS, 4
    .equ TILE_BYTES, 8
    .equ REPEATS, 12 /* negated */
    .equ ADVANCE, 16
    .equ TILES, 20
    .equ FRAME, 24

taps    .req r2
corner0 .req r7
corner1 .req r8
corner2 .req r9
pair0   .req r1
pair1   .req r3
pair2   .req r4
tap     .req lr

.macro GATHER_PAIR k
    .if \k == 0
    ldrh pair2, [taps, #4]
    ldrh tap, [taps, #12]
    .else
    ldrh pair2, [taps, #8]
    ldrh tap, [taps, #16]!
    .endif
    ldrb pair0, [corner0, pair2]
    ldrb pair1, [corner1, pair2]
    ldrb pair2, [corner2, pair2]
    ldrb w1, [corner0, tap]
    ldrb w2, [corner1, tap]
    ldrb tap, [corner2, tap]
    orr pair0, pair0, w1, lsl #16
    orr pair1, pair1, w2, lsl #16
    orr pair2, pair2, tap, lsl #16
    add norm0, pair0
    add norm1, pair1
    add norm2, pair2
    str pair0, [quad, #16 + 12 * \k]
    str pair1, [quad, #20 + 12 * \k]
    .if \k == 0
    str pair2, [quad, #24]
    .else
    str pair2, [quad, #QUAD_BYTES]!
    .endif
.endm

.macro STORE_SUM p, halves, last_pair
    lsr w2, \halves, #16
    uxtah w2, w2, \halves
    smlatb w2, \last_pair, w1, w2
    str w2, [quad, #4 - QUAD_BYTES + 4 * \p]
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
    ldr w1, [sp, #TILE_END]
    cmp quad, w1
    bne 2b
    ldr w1, [sp, #REPEATS]
    ldr tap, [sp, #ADVANCE]
    ldr taps, [sp, #TAPS]
    STORE_SUM 0, norm0, pair0
    STORE_SUM 1, norm1, pair1
    STORE_SUM 2, norm2, pair2
    add corner0, tap
    add corner1, tap
    add corner2, tap
    ldr r1, [sp, #TILES]
    ldr r3, [sp, #TILE_BYTES]
    subs r1, #1
    str r1, [sp, #TILES]
    bne 1b
    add sp, #FRAME
    pop {r4-r11, pc}
END_FUNCTION crumb_quads_from_taps

#endif
