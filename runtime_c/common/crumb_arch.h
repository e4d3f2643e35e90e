/* Which assembler kernels a build uses, and hints to the compiler. Both C and assembler include this.
 *
 * Define CRUMB_PORTABLE to use each kernel's C twin instead; the results are the same.
 * Define CRUMB_WORST_CASE to make the SMLAD kernels take the slowest branch of every choice that depends on
 * the data. The results are again the same, and their time in any run is then their bound for all inputs. */
#ifndef CRUMB_ARCH_H
#define CRUMB_ARCH_H

#if defined(__GNUC__) && defined(__ELF__) && defined(__thumb__) && !defined(CRUMB_PORTABLE)
#ifndef __thumb2__
#define CRUMB_THUMB1 1
#else
#define CRUMB_THUMB2 1
#ifdef __ARM_FEATURE_DSP
#define CRUMB_ARM_DSP 1
#endif
#endif
#endif

#ifdef CRUMB_WORST_CASE
#define CRUMB_SHORTCUTS 0
#else
#define CRUMB_SHORTCUTS 1
#endif

#ifdef __GNUC__
#define CRUMB_NOINLINE __attribute__((noinline))
#define CRUMB_COLD __attribute__((cold, noinline)) /* seldom runs, so make it small */
/* Hides a variable's value from the optimizer, which then cannot turn its loop into a library call. */
#define CRUMB_PIN(variable) __asm__ volatile("" : "+r"(variable))
/* Has three values loaded one straight after another, which is faster on a Cortex-M. */
#define CRUMB_LOADED(a, b, c) __asm__ volatile("" : : "r"(a), "r"(b), "r"(c))
#else
#define CRUMB_NOINLINE
#define CRUMB_COLD
#define CRUMB_PIN(variable) ((void)0)
#define CRUMB_LOADED(a, b, c) ((void)0)
#endif

/* Before a loop: unrolling it would cost more flash than it saves time. */
#if defined(__clang__)
#define CRUMB_ROLLED _Pragma("clang loop unroll(disable)")
#elif defined(__GNUC__) && __GNUC__ >= 8
#define CRUMB_ROLLED _Pragma("GCC unroll 1")
#else
#define CRUMB_ROLLED
#endif

#endif
