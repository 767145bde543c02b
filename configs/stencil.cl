// The mean of each inner point and its four neighbours. It has no bounds check.

__kernel void stencil(__global const float *in, __global float *out, const uint width) {
    const size_t at = (get_global_id(1) + 1) * width + get_global_id(0) + 1;
    out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - width] + in[at + width]);
}
