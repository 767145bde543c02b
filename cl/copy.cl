// out = in, over `count` elements.
// Neighbouring work items take neighbouring spans, so that a GPU merges their accesses. The one
// item that meets the end of the buffer finishes element by element; later items do nothing.

KERNEL void copy(__global const ELEMENT *restrict in, __global ELEMENT *restrict out,
                 const ulong count) {
    const ulong first = (ulong)get_global_id(0) * SPAN;
    if (first + SPAN <= count) {
        for (int i = 0; i < SPAN; i += LANES)
            STORE(LOAD(in + first + i), out + first + i);
    } else {
        for (ulong i = first; i < count; i++)
            out[i] = in[i];
    }
}
