// How a kernel reaches memory. Prepended to every kernel, which is built with:
//   ELEMENT  the scalar type
//   LANES    elements in one access: 1, 2, 4, 8 or 16
//   VECTORS  accesses that one work item makes side by side
//   ALIGNED  1 when every access starts at a multiple of its own size
//   STREAM   1 to store past the cache, which spares a CPU from reading each line it overwrites

// Before OpenCL C 1.2, `double` must be asked for.
#if DOUBLE && __OPENCL_C_VERSION__ < 120
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#if HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SPAN (LANES * VECTORS)

// OpenCL C has `static` only from 1.2 on.
#if __OPENCL_C_VERSION__ >= 120
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE __attribute__((always_inline))
#endif

// AMD's drivers take a work group of over 256 items only from a kernel that declares it.
#ifdef REQUIRED_GROUP
#define KERNEL __kernel __attribute__((reqd_work_group_size(REQUIRED_GROUP, REQUIRED_ROWS, 1)))
#else
#define KERNEL __kernel
#endif

#if LANES == 1
typedef ELEMENT Vector;
#define LOAD_UNALIGNED(from) (*(from))
#define STORE_UNALIGNED(value, to) (*(to) = (value))
#else
typedef JOIN(ELEMENT, LANES) Vector;
#define LOAD_UNALIGNED(from) JOIN(vload, LANES)(0, from)
#define STORE_UNALIGNED(value, to) JOIN(vstore, LANES)(value, 0, to)
#endif

// NVIDIA splits vloadn into scalar loads, so aligned data goes through a vector pointer.
#if ALIGNED
#define LOAD(from) (*(__global const Vector *)(from))
#else
#define LOAD(from) LOAD_UNALIGNED(from)
#endif

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif

#if ALIGNED && STREAM && __has_builtin(__builtin_nontemporal_store)
#define STORE(value, to) __builtin_nontemporal_store(value, (__global Vector *)(to))
#elif ALIGNED
#define STORE(value, to) (*(__global Vector *)(to) = (value))
#else
#define STORE(value, to) STORE_UNALIGNED(value, to)
#endif

// OpenCL's own prefetch() does nothing on PoCL. The builtin needs a compiler that targets the CPU.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(from) __builtin_prefetch((const void *)(size_t)(from))
#else
#define PREFETCH(from)
#endif
