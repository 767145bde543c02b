// Transposes a square matrix. A work group of TILE x ROWS items takes a TILE x TILE square through
// local memory, so that both its reads and its writes run along rows. The extra column keeps the
// items off each other's banks.

__kernel void transpose(__global const float *in, __global float *out, __local float *tile,
                        const uint side) {
    const uint x = get_local_id(0);
    const ulong left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    for (uint y = get_local_id(1); y < TILE; y += ROWS)
        if (left + x < side && top + y < side)
            tile[y * (TILE + 1) + x] = in[(top + y) * side + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint y = get_local_id(1); y < TILE; y += ROWS)
        if (top + x < side && left + y < side)
            out[(left + y) * side + top + x] = tile[x * (TILE + 1) + y];
}

__kernel void transpose_plainly(__global const float *in, __global float *out, __local float *unused,
                                const uint side) {
    const ulong x = get_global_id(0), y = get_global_id(1);
    out[x * side + y] = in[y * side + x];
}
