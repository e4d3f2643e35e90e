/* The part of a crumb_packer (see crumb_strip.h) that the methods share, as Thumb-1 assembler. */
#ifndef CRUMB_STRIP_THUMB1_H
#define CRUMB_STRIP_THUMB1_H

#include "crumb_asm.h"

/* clang-format off */
#if defined(__ASSEMBLER__) && defined(CRUMB_THUMB1)
/* Defines a crumb_packer that gives each quad 2^`quad_shift` bytes, with the pairs side by side.
 *
 * The macro `store` finds one pair's four inputs in r4, r5, r6 and r3, and their place in r0. It moves r0 to
 * the next quad and adds the inputs to r9. It may change r3 to r7. */
.macro PACK name, quad_shift, store
FUNCTION \name
    SAVE_ALL_THUMB1
    ldm r0!, {r4-r6} /* arena, packed_inputs, quads; r0 is left at pair_sums */
    adds r4, r2
    mov r11, r4
    lsls r6, #\quad_shift
    adds r5, r6
    mov r12, r5
    lsls r3, #2
    mov lr, r3
    ldr r3, =0x00ff00ff
    mov r8, r3
    movs r2, #16
    adds r2, r0
    push {r0-r2}
    movs r3, r0
    movs r4, r1

    /* r1 and r2 the pair's inputs, r8 the low byte of each lane, r10 the end of r1, r11 arena + offset,
     * r12 the pair's first place, lr bytes to read; on the stack the pair's sum, next pixels, sums' end */
1:  ldr r5, [r3]
    mov r9, r5
    ldm r4!, {r1, r2}
    str r4, [sp, #4]
    add r1, r11
    add r2, r11
    mov r10, r1
    add r10, lr
    mov r0, r12

2:  ldm r1!, {r5}
    ldm r2!, {r3}
    lsrs r4, r5, #16 /* as crumb_pair_up */
    eors r4, r3
    uxth r4, r4
    eors r3, r4
    lsls r4, #16
    eors r5, r4
    mov r4, r8
    ands r4, r5
    eors r5, r4
    lsrs r5, #8
    mov r6, r8
    ands r6, r3
    eors r3, r6
    lsrs r3, #8
    \store
    cmp r1, r10
    bne 2b

    movs r5, #4
    add r12, r5
    mov r3, sp
    ldm r3, {r3-r5}
    mov r6, r9
    stm r3!, {r6}
    str r3, [sp]
    cmp r3, r5
    bne 1b
    add sp, #12
    RETURN_THUMB1
    .ltorg
END_FUNCTION \name
.endm
#endif
/* clang-format on */

#endif
