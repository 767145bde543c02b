// Pairs of kernels that solve one problem, for rivals.toml.

// Each work group leaves the sum of its share of the values. Run again as one group, it adds those up.
__kernel void sum_shares(__global const uint *values, __global uint *sums, __local uint *tree,
                         uint count) {
    const uint own = get_local_id(0);
    uint sum = 0;
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    tree[own] = sum;
    for (uint distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < distance)
            tree[own] += tree[own + distance];
    }
    if (own == 0)
        sums[get_group_id(0)] = tree[0];
}

// One work item adds up everything, which is too plain to be wrong.
__kernel void sum_plainly(__global const uint *values, __global uint *total, uint count) {
    uint sum = 0;
    for (uint i = 0; i < count; i++)
        sum += values[i];
    *total = sum;
}

#define RADIUS 4

// The weights fall off evenly from the middle, and add up to 1.
float weight(int offset) {
    return (RADIUS + 1.0f - abs(offset)) / ((RADIUS + 1) * (RADIUS + 1));
}

float pixel(__global const float *image, int2 at, int side) {
    const int2 inside = clamp(at, 0, side - 1);
    return image[inside.y * side + inside.x];
}

__kernel void blur_directly(__global const float *in, __global float *out, int side) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    float sum = 0;
    for (int y = -RADIUS; y <= RADIUS; y++)
        for (int x = -RADIUS; x <= RADIUS; x++)
            sum += weight(y) * weight(x) * pixel(in, at + (int2)(x, y), side);
    out[at.y * side + at.x] = sum;
}

// Blurs along one direction only, so that two launches make the same blur with fewer taps.
__kernel void blur_along(__global const float *in, __global float *out, int side, int2 direction) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    float sum = 0;
    for (int offset = -RADIUS; offset <= RADIUS; offset++)
        sum += weight(offset) * pixel(in, at + offset * direction, side);
    out[at.y * side + at.x] = sum;
}

#ifndef COLUMNS
#define COLUMNS 1
#endif

// c = a * b, with COLUMNS neighbouring elements of c to a work item.
__kernel void multiply(__global const float *a, __global const float *b, __global float *c, int N,
                       int K) {
    const int first = get_global_id(0) * COLUMNS, row = get_global_id(1);
    float sums[COLUMNS] = {0};
    for (int k = 0; k < K; k++)
        for (int i = 0; i < COLUMNS; i++)
            sums[i] += a[row * K + k] * b[k * N + first + i];
    for (int i = 0; i < COLUMNS; i++)
        c[row * N + first + i] = sums[i];
}
