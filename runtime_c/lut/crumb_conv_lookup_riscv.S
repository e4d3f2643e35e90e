/* Reading the tables on RV32. See crumb_conv_lookup.h. */
#include "crumb_asm.h"
#ifdef CRUMB_RV32

    .equ TABLE, 256
    .equ MIDDLE, 8 * TABLE /* from there, every table is in reach of an offset */
    .equ ROW_SIZE, 28
    .equ FACTORS, 12

/* a0-a3 sums, a4, a5, s0 and s1 entry, a6 the plane's end, a7 the tables' middle, t0 that + 15, t1 a byte,
 * t2 the first step to run, t3 steps, t4 the row's end, t5 row, t6 the end of the rows, s2 a row's bytes,
 * s3 `add`, s4-s7 `start` */
.macro ADD_ENTRY address, offset, next_byte
    lw a4, \offset(\address)
    lw a5, \offset+4(\address)
    lw s0, \offset+8(\address)
    lw s1, \offset+12(\address)
    .ifnb \next_byte
    lbu t1, \next_byte(a6)
    .endif
    add a0, a0, a4
    add a1, a1, a5
    add a2, a2, s0
    add a3, a3, s1
.endm

FUNCTION crumb_lookup_rows
    addi sp, sp, -32
    .set slot, 0
    .irp saved, s0, s1, s2, s3, s4, s5, s6, s7
    sw \saved, slot(sp)
    .set slot, slot + 4
    .endr
    lw a6, 0(a0)
    lw a7, 4(a0)
    lw t3, 8(a0)
    lw s2, 12(a0)
    lw t5, 16(a0)
    lw t6, 20(a0)
    lw s3, 24(a0)
    lw s4, 28(a0)
    lw s5, 32(a0)
    lw s6, 36(a0)
    lw s7, 40(a0)
    mul s2, s2, t3
    addi a7, a7, MIDDLE - 1
    addi a7, a7, 1
    addi t0, a7, 15
    lbu t1, 0(a6)
    lla t2, .Lentries
    slli a0, t3, 2
    add t2, t2, a0
    lw t2, -4(t2)
    j .Lrow

    .irp step, 7, 6, 5, 4, 3, 2, 1, 0
.Lstep\step:
    andi s1, t1, 15
    slli s1, s1, 4
    add s1, s1, a7
    ADD_ENTRY s1, TABLE*2*\step-MIDDLE
    or s1, t1, t0 /* the tables are aligned */
    ADD_ENTRY s1, TABLE*(2*\step+1)-MIDDLE-15, -\step
    .endr
    beq a6, t4, 1f
    add a0, a0, a0
    add a1, a1, a1
    add a2, a2, a2
    add a3, a3, a3
    add a6, a6, t3
    jr t2

1:  bnez s3, 3f
2:  sw a0, FACTORS(t5)
    sw a1, FACTORS+4(t5)
    sw a2, FACTORS+8(t5)
    sw a3, FACTORS+12(t5)
    addi t5, t5, ROW_SIZE
    beq t5, t6, 4f
.Lrow:
    mv a0, s4
    mv a1, s5
    mv a2, s6
    mv a3, s7
    add t4, a6, s2
    add a6, a6, t3
    jr t2

3:  ADD_ENTRY t5, FACTORS
    j 2b

4:  .set slot, 0
    .irp saved, s0, s1, s2, s3, s4, s5, s6, s7
    lw \saved, slot(sp)
    .set slot, slot + 4
    .endr
    addi sp, sp, 32
    ret
END_FUNCTION crumb_lookup_rows

    .section .rodata.crumb_lookup_rows, "a", %progbits
    .p2align 2
.Lentries:
    .irp step, 0, 1, 2, 3, 4, 5, 6, 7
    .word .Lstep\step
    .endr
#endif
