// C = Aᵀ·B for matrices of N by N. Each work item keeps a tile of C in registers.
//
// GROUP_X, GROUP_Y   the work group
// TILE_X, TILE_Y     vectors of C in a work item's tile, across and down
// WIDTH_X, WIDTH_Y   floats in a vector of B, and of A
// DEPTH              rows of A and B in one step, of which UNROLL are unrolled
// STAGE_A, STAGE_B   whether a step's rows go through local memory
// INTERLEAVE         whether neighbouring work items take neighbouring vectors

#define JOIN(a, b) a##b
#define VECTOR(width) JOIN(float, width)
typedef float float1;
typedef VECTOR(WIDTH_X) across;
typedef VECTOR(WIDTH_Y) down;

#define SPAN_X (GROUP_X * TILE_X)
#define SPAN_Y (GROUP_Y * TILE_Y)
#define ITEMS (GROUP_X * GROUP_Y)

__kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1)))
void gemm(__global const down *restrict a, __global const across *restrict b, __global across *restrict c) {
    const int item = get_local_id(1) * GROUP_X + get_local_id(0);
    const int first_x = INTERLEAVE ? get_local_id(0) : get_local_id(0) * TILE_X;
    const int first_y = INTERLEAVE ? get_local_id(1) : get_local_id(1) * TILE_Y;
    const int step_x = INTERLEAVE ? GROUP_X : 1;
    const int step_y = INTERLEAVE ? GROUP_Y : 1;
    a += get_group_id(1) * SPAN_Y;
    b += get_group_id(0) * SPAN_X;
    __local down staged_a[STAGE_A ? DEPTH * SPAN_Y : 1];
    __local across staged_b[STAGE_B ? DEPTH * SPAN_X : 1];
    across sums[TILE_Y * WIDTH_Y][TILE_X] = {0};

    for (int top = 0; top < N; top += DEPTH) {
#if STAGE_A
        for (int i = item; i < DEPTH * SPAN_Y; i += ITEMS)
            staged_a[i] = a[(top + i / SPAN_Y) * (N / WIDTH_Y) + i % SPAN_Y];
#endif
#if STAGE_B
        for (int i = item; i < DEPTH * SPAN_X; i += ITEMS)
            staged_b[i] = b[(top + i / SPAN_X) * (N / WIDTH_X) + i % SPAN_X];
#endif
        if (STAGE_A || STAGE_B)
            barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll UNROLL
        for (int k = 0; k < DEPTH; k++) {
            across row[TILE_X];
#pragma unroll
            for (int x = 0; x < TILE_X; x++) {
                const int at = first_x + x * step_x;
                row[x] = STAGE_B ? staged_b[k * SPAN_X + at] : b[(top + k) * (N / WIDTH_X) + at];
            }
#pragma unroll
            for (int y = 0; y < TILE_Y; y++) {
                const int at = first_y + y * step_y;
                union { down vector; float lanes[WIDTH_Y]; } column;
                column.vector = STAGE_A ? staged_a[k * SPAN_Y + at] : a[(top + k) * (N / WIDTH_Y) + at];
#pragma unroll
                for (int lane = 0; lane < WIDTH_Y; lane++)
#pragma unroll
                    for (int x = 0; x < TILE_X; x++)
                        sums[y * WIDTH_Y + lane][x] += column.lanes[lane] * row[x];
            }
        }
        if (STAGE_A || STAGE_B)
            barrier(CLK_LOCAL_MEM_FENCE);
    }

#pragma unroll
    for (int y = 0; y < TILE_Y * WIDTH_Y; y++) {
        const int row = (get_group_id(1) * SPAN_Y + first_y + y / WIDTH_Y * step_y) * WIDTH_Y + y % WIDTH_Y;
#pragma unroll
        for (int x = 0; x < TILE_X; x++)
            c[row * (N / WIDTH_X) + get_group_id(0) * SPAN_X + first_x + x * step_x] = sums[y][x];
    }
}
