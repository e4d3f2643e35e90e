/* The blocks of crumb_dense_sparse.h in Thumb-2, where they need every register. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB2

/* r0 weights, r1 list, r2 value, r3 its word of weights, r4 temporary, r5-r12 sums, lr mask */
.macro NEXT_INPUT
    ldrh r4, [r1, #2]
    ldrh r2, [r1], #4
    ldr r3, [r0, r4]
.endm

.macro ADD_FIELD sum, shift
    and r4, lr, r3, lsr #\shift
    mla \sum, r2, r4, \sum
.endm

.macro ADD_BYTES whole, high
    muls r4, r2, r4
    add \whole, r4
    add \high, \high, r4, lsr #16
.endm

/* `sums` are the registers that the block returns. */
.macro BLOCK bits, sums:vararg
FUNCTION crumb_sparse_block_\bits
    push {r2, r4-r11, lr}
    .irp sum, \sums
    mov \sum, #0
    .endr
    mov lr, #((1 << \bits) - 1) * 0x10001
    NEXT_INPUT
1:  .if \bits == 2
    and r4, lr, r3
    mla r5, r2, r4, r5
    ADD_FIELD r6, 2
    ADD_FIELD r7, 4
    ADD_FIELD r8, 6
    ADD_FIELD r9, 8
    ADD_FIELD r10, 10
    ADD_FIELD r11, 12
    ADD_FIELD r12, 14
    .elseif \bits == 3
    ADD_FIELD r5, 1
    ADD_FIELD r6, 4
    ADD_FIELD r7, 7
    ADD_FIELD r8, 10
    ADD_FIELD r9, 13
    and r4, r3, #0x10001
    mla r10, r2, r4, r10
    .elseif \bits == 4
    and r4, lr, r3
    mla r5, r2, r4, r5
    ADD_FIELD r6, 4
    ADD_FIELD r7, 8
    ADD_FIELD r8, 12
    .else
    and r4, lr, r3
    ADD_BYTES r5, r7
    and r4, lr, r3, lsr #8
    ADD_BYTES r6, r8
    .endif
    NEXT_INPUT
    cmp r2, #0
    bne 1b
    ldr r0, [sp]
    stm r0, {\sums}
    pop {r2, r4-r11, pc}
END_FUNCTION crumb_sparse_block_\bits
.endm

BLOCK 2, r5, r6, r7, r8, r9, r10, r11, r12
BLOCK 3, r5, r6, r7, r8, r9, r10
BLOCK 4, r5, r6, r7, r8
BLOCK 8, r5, r6, r7, r8
#endif
