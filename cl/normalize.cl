// x = a * x + b in place, over `count` floats: a pipeline's stage. It has the shape of copy.

KERNEL void normalize_frame(__global float *x, const ulong count, const float a, const float b) {
    const ulong first = (ulong)get_global_id(0) * SPAN;
    if (first + SPAN <= count) {
        for (int i = 0; i < SPAN; i += LANES)
            STORE(a * LOAD(x + first + i) + b, x + first + i);
    } else {
        for (ulong i = first; i < count; i++)
            x[i] = a * x[i] + b;
    }
}
