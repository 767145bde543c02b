// y = a * x + y in place, over `count` floats.
// The same shape as copy: whole spans as vectors, the end of the buffer element by element.

KERNEL void saxpy(__global const float *restrict x, __global float *restrict y,
                  const ulong count, const float a) {
    const ulong first = (ulong)get_global_id(0) * SPAN;
    if (first + SPAN <= count) {
        for (int i = 0; i < SPAN; i += LANES)
            STORE(a * LOAD(x + first + i) + LOAD(y + first + i), y + first + i);
    } else {
        for (ulong i = first; i < count; i++)
            y[i] = a * x[i] + y[i];
    }
}
