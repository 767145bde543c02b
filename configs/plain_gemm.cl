// The reference has a file of its own, so that it is built once and not for every setting.
__kernel void plain_gemm(__global const float *a, __global const float *b, __global float *c) {
    float sum = 0;
    for (int k = 0; k < N; k++)
        sum += a[k * N + get_global_id(1)] * b[k * N + get_global_id(0)];
    c[get_global_id(1) * N + get_global_id(0)] = sum;
}
