// How a kernel reaches memory. Prepended to every kernel, which is built with:
//   ELEMENT  the scalar type
//   LANES    elements in one access: 1, 2, 4, 8 or 16
//   VECTORS  accesses that one work item makes side by side
//   ALIGNED  1 when every access starts at a multiple of its own size
//   STREAM   1 to store past the cache, which spares a CPU from reading each line it overwrites

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define SPAN (LANES * VECTORS)
#define INLINE static inline __attribute__((always_inline))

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
