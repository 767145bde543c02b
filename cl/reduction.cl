// out[group] = the sum of that work group's share of `count` floats. The host launches it again on
// those sums until one is left.
//
// Each of the GROUP items adds up STEPS spans: side by side with its neighbours' on a GPU, and in
// one run (RUNS=1) on a CPU. A tree in local memory then adds up the items.

#define ACCUMULATORS (VECTORS < 4 ? VECTORS : 4)

INLINE void add_span(__global const float *from, Vector *sums) {
#pragma unroll
    for (int i = 0; i < VECTORS; i++)
        sums[i % ACCUMULATORS] += LOAD(from + i * LANES);
}

KERNEL void reduction(__global const float *in, __global float *out, const ulong count) {
    __local float of_items[GROUP];
    const uint item = get_local_id(0);
    const ulong share = (ulong)GROUP * STEPS * SPAN, start = get_group_id(0) * share;
    const ulong first = start + item * (RUNS ? STEPS * SPAN : SPAN), pitch = RUNS ? SPAN : GROUP * SPAN;

    Vector sums[ACCUMULATORS] = {0.0f};
    float sum = 0.0f;
    if (start + share <= count) {
#if !RUNS
#pragma unroll
#endif
        for (int step = 0; step < STEPS; step++)
            add_span(in + first + step * pitch, sums);
    } else {
        for (ulong at = first; at < min(first + STEPS * pitch, count); at += pitch) {
            if (at + SPAN <= count)
                add_span(in + at, sums);
            else
                for (ulong i = at; i < count; i++)
                    sum += in[i];
        }
    }
    for (int i = 1; i < ACCUMULATORS; i++)
        sums[0] += sums[i];
    float lanes[LANES];
    STORE_UNALIGNED(sums[0], lanes);
    for (int i = 0; i < LANES; i++)
        sum += lanes[i];

    of_items[item] = sum;
    for (uint left = GROUP; left > 1; left = (left + 1) / 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < left / 2)
            of_items[item] += of_items[item + (left + 1) / 2];
    }
    if (item == 0)
        out[get_group_id(0)] = of_items[0];
}
