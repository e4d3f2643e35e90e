/* The lookups of crumb_dense_lookup.h in Thumb-1. */
#include "crumb_asm.h"
#ifdef CRUMB_THUMB1

/* r0 weights, r1 a plane's sum, r2 temporary, r3 the channel's sum, r4-r7 tables,
 * r8 the place of the channel's sum, r9 the end of those, r10 pitch, r11 and r12 the planes' factors */
.macro LOOK_UP entry, table, byte
    ldrb \entry, [r0, #\byte]
    lsls \entry, #1
    ldrh \entry, [\table, \entry]
.endm

/* Leaves a plane's sum in \sum, times its factor. */
.macro PLANE sum, plane, factor
    LOOK_UP \sum, r4, \plane
    LOOK_UP r2, r5, 2+\plane
    adds \sum, r2
    LOOK_UP r2, r6, 4+\plane
    adds \sum, r2
    LOOK_UP r2, r7, 6+\plane
    adds \sum, r2
    mov r2, \factor
    muls \sum, r2, \sum
.endm

FUNCTION crumb_dense_look_up
    SAVE_ALL_THUMB1
    ldm r0, {r0-r6}
    mov r8, r1
    mov r9, r2
    mov r10, r3
    mov r11, r4
    mov r12, r5
    movs r2, #1
    lsls r2, #9 /* the size of a table */
    movs r4, r6
    adds r5, r4, r2
    adds r6, r5, r2
    adds r7, r6, r2
1:  PLANE r3, 0, r11
    PLANE r1, 1, r12
    adds r3, r1
    mov r1, r8
    ldr r2, [r1]
    adds r3, r2
    stm r1!, {r3}
    mov r8, r1
    add r0, r10
    cmp r1, r9
    bne 1b
    RETURN_THUMB1
END_FUNCTION crumb_dense_look_up
#endif
