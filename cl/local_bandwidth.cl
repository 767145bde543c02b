// out = `laps` times the sum of the SLICES slices of `in`, each of `count` vectors. A work group keeps
// its part of every slice in local memory, and reads all of that in each lap. Neighbouring items read
// neighbouring vectors, so no two meet in a bank.

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void local_bandwidth(__global const float *restrict in, __global float *restrict out,
                     const ulong count, const uint laps) {
    __local Vector tile[SLICES][GROUP];
    const uint id = get_local_id(0);
    for (int slice = 0; slice < SLICES; slice++)
        tile[slice][id] = LOAD(in + (slice * count + get_global_id(0)) * LANES);

    Vector sum = 0;
    for (uint lap = 0; lap < laps; lap++) {
        // Without a barrier, the compiler would keep the tile in registers.
        barrier(CLK_LOCAL_MEM_FENCE);
        Vector of_lap = tile[0][get_local_id(0)];
#pragma unroll
        for (int slice = 1; slice < SLICES; slice++)
            of_lap += tile[slice][get_local_id(0)];
        sum += of_lap;
    }
    STORE(sum, out + get_global_id(0) * LANES);
}
