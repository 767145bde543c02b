// out[i] = in[i * stride], over `count` elements of the output: a kernel that touches little of its
// input. An item takes VECTORS elements, which is one on a GPU.

KERNEL void gather(__global const uint *restrict in, __global uint *restrict out,
                   const ulong count, const ulong stride) {
    const ulong first = (ulong)get_global_id(0) * VECTORS;
    for (ulong i = first; i < min(first + VECTORS, count); i++)
        out[i] = in[i * stride];
}
