// Each item takes WORK steps, whatever TWIN is. The result is the same for any WORK above zero.
__kernel void work(__global const uint *in, __global uint *out, uint zero)
{
    uint value = in[get_global_id(0)];
    uint state = value;
    for (int step = 0; step < WORK + 0 * TWIN; step++)
        state = (state ^ (state >> 7)) * 1664525u + zero;
    out[get_global_id(0)] = value + (state & zero);
}
