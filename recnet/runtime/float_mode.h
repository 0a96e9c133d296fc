// A thread's floating-point mode and flags.
#ifndef RECNET_FLOAT_MODE_H
#define RECNET_FLOAT_MODE_H

#include <fenv.h>
#include <stdint.h>

// Subnormal numbers cost a hundred times as much as others on many processors, so kernels treat them as zeros.
#if defined(__x86_64__)
static inline uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#define FLUSH_TO_ZERO 0x8040
#elif defined(__aarch64__)
static inline uint64_t float_mode(void) { uint64_t mode; __asm__ volatile("mrs %0, fpcr" : "=r"(mode)); return mode; }
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#define FLUSH_TO_ZERO (1 << 24)
#else
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
#define FLUSH_TO_ZERO 0
#endif

#if defined(__x86_64__)  // The C library would see to the x87 unit too, which takes as long as a small tree.
static inline void forget_underflow(void) { if (float_mode() & 0x10) set_float_mode(float_mode() & ~0x10); }
static inline int has_underflowed(void) { return (float_mode() & 0x10) != 0; }
#else
static inline void forget_underflow(void) { feclearexcept(FE_UNDERFLOW); }
static inline int has_underflowed(void) { return fetestexcept(FE_UNDERFLOW) != 0; }
#endif

#endif
