// SAXPY as a user would first write it, which both Kernel Tuner and clsweep are given.
__kernel void plain(__global float *y, __global const float *x, const float a, const int n) {
    const int i = get_global_id(0);
    if (i < n)
        y[i] += a * x[i];
}
