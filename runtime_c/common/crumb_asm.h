/* What every assembler file starts with. On other targets such a file assembles to nothing. */
#ifndef CRUMB_ASM_H
#define CRUMB_ASM_H

#include "crumb_arch.h"

#if defined(__GNUC__) && defined(__ELF__) && defined(__riscv_mul) && !defined(CRUMB_PORTABLE)
#if __riscv_xlen == 32 && !defined(__riscv_32e) && !defined(__PIC__)
#define CRUMB_RV32 1
#endif
#endif

/* clang-format off */
/* Arduino's SAMD21 core names the processor to the C compiler but not to the assembler. */
#if defined(__ASSEMBLER__) && defined(ARDUINO_ARCH_SAMD) && !defined(__SAMD51__) && !defined(CRUMB_PORTABLE)
#if __ARM_ARCH == 4
    .arch armv6s-m
#define CRUMB_THUMB1 1
#endif
#endif

#if defined(__ASSEMBLER__) && defined(__ELF__) && defined(__unix__)
    .section .note.GNU-stack, "", %progbits
#endif

#if defined(__ASSEMBLER__) && (defined(CRUMB_THUMB1) || defined(CRUMB_THUMB2))
    .syntax unified
    .thumb
#endif

#if defined(__ASSEMBLER__) && (defined(CRUMB_THUMB1) || defined(CRUMB_THUMB2) || defined(CRUMB_RV32))
/* Starts a function in a section of its own. It is weak for the same reason as CRUMB_SHARED. */
.macro FUNCTION name
    .section .text.\name, "ax", %progbits
    .weak \name
    .type \name, %function
    .p2align 2
\name:
.endm

.macro END_FUNCTION name
    .size \name, . - \name
.endm

/* Thumb-1 cannot push or pop r8 to r11 directly. These move the stack by 36 bytes. */
.macro SAVE_ALL_THUMB1
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r4-r7}
.endm

.macro RETURN_THUMB1
    pop {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
.endm
#endif
/* clang-format on */

#endif
