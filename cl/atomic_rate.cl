// Each work item adds 1 to a counter of its own, `laps` times, atomically. No two items contend, so
// this is the best rate that atomics reach. With IN_LOCAL the counters are kept in local memory.

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void atomic_rate(__global uint *counters, const ulong count, const uint laps, const uint one) {
    const ulong id = get_global_id(0);
    if (id >= count)
        return;
#if IN_LOCAL
    __local uint tile[GROUP];
    volatile __local uint *counter = tile + get_local_id(0);
    *counter = counters[id];
#else
    volatile __global uint *counter = counters + id;
#endif
#pragma unroll 16
    for (uint lap = 0; lap < laps; lap++)
        atomic_add(counter, one);
#if IN_LOCAL
    counters[id] = *counter;
#endif
}
