// out = in after `steps` times x = a * x + b, over `count` floats: arithmetic at the peak rate, in
// any proportion to memory traffic. For less than one step to an element, only one GRANULE of
// elements in every `every` gets any, and the others are copied.

// Independent vectors hide an FMA's latency. A CPU needs eight registers of them, and no more fit.
#ifdef __AVX512F__
#define MOST_CHAINS 8
#else
#define MOST_CHAINS 4
#endif
#define CHAINS (VECTORS < MOST_CHAINS ? VECTORS : MOST_CHAINS)
// A GPU issues the loop's own instructions in place of FMAs, so they must be rare.
#define UNROLL (VECTORS > 2 ? 4 : 64)

INLINE void advance(Vector *x, float a, float b) {
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = a * x[chain] + b;
}

KERNEL void flops(__global const float *restrict in, __global float *restrict out,
                  const ulong count, const float a, const float b, const uint steps,
                  const uint every) {
    const ulong first = (ulong)get_global_id(0) * SPAN;
    const uint own_steps = (first / GRANULE & (every - 1)) == 0 ? steps : 0;
    if (first + SPAN > count) {
        for (ulong i = first; i < count; i++) {
            float x = in[i];
            for (uint step = 0; step < own_steps; step++)
                x = a * x + b;
            out[i] = x;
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
            STORE(x[chain], out + first + i + chain * LANES);
    }
}
