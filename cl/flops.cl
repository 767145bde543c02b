// out = in after `steps` times x = a * x + b, over `count` elements: arithmetic at the peak rate, in
// any proportion to memory traffic. For less than one step to an element, only one GRANULE of
// elements in every `every` gets any, and the others are copied.

// Independent vectors hide an FMA's latency. A CPU needs eight registers of them, and no more fit.
#ifdef __AVX512F__
#define MOST_CHAINS 8
#else
#define MOST_CHAINS (sizeof(Vector) < 64 ? 8 : 4)
#endif
#define CHAINS (VECTORS < MOST_CHAINS ? VECTORS : MOST_CHAINS)
// A GPU issues the loop's own instructions in place of FMAs, so they must be rare.
#define UNROLL (VECTORS > 2 ? 4 : 64)

// Only the low 24 bits of mad24's operands count, so only those of its result are kept.
#if MAD24
#define STEP(Type, x) mad24((Type)a, x, (Type)b)
#define RESULT(x) (own_steps ? x & 0xffffff : x)
#else
#define STEP(Type, x) (a * x + b)
#define RESULT(x) x
#endif

// Not every driver takes a half as an argument.
#if HALF
typedef float Coefficient;
#else
typedef ELEMENT Coefficient;
#endif

INLINE void advance(Vector *x, ELEMENT a, ELEMENT b) {
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = STEP(Vector, x[chain]);
}

KERNEL void flops(__global const ELEMENT *restrict in, __global ELEMENT *restrict out,
                  const ulong count, const Coefficient factor, const Coefficient addend,
                  const uint steps, const uint every) {
    const ELEMENT a = factor, b = addend;
    const ulong first = (ulong)get_global_id(0) * SPAN;
    const uint own_steps = (first / GRANULE & (every - 1)) == 0 ? steps : 0;
    if (first + SPAN > count) {
        for (ulong i = first; i < count; i++) {
            ELEMENT x = in[i];
            for (uint step = 0; step < own_steps; step++)
                x = STEP(ELEMENT, x);
            out[i] = RESULT(x);
        }
        return;
    }
    for (int i = 0; i < SPAN; i += LANES * CHAINS) {
        Vector x[CHAINS];
#pragma unroll
        for (int chain = 0; chain < CHAINS; chain++)
            x[chain] = LOAD(in + first + i + chain * LANES);
        for (uint left = own_steps / UNROLL; left; left--)
#pragma unroll
            for (int step = 0; step < UNROLL; step++)
                advance(x, a, b);
        for (uint left = own_steps % UNROLL; left; left--)
            advance(x, a, b);
#pragma unroll
        for (int chain = 0; chain < CHAINS; chain++)
            STORE(RESULT(x[chain]), out + first + i + chain * LANES);
    }
}
