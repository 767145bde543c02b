// Counts each value's occurrences. A work group counts in local memory first, so that few atomic
// operations reach the global bins.

__kernel void histogram(__global const uint *values, __global uint *bins, const ulong count) {
    __local uint counts[BINS];
    const uint item = get_local_id(0), items = get_local_size(0);
    for (uint bin = item; bin < BINS; bin += items)
        counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    const ulong start = (ulong)get_group_id(0) * items * PER_ITEM;
    for (ulong i = start + item; i < min(start + items * PER_ITEM, count); i += items)
        atomic_inc(&counts[values[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bin = item; bin < BINS; bin += items)
        atomic_add(&bins[bin], counts[bin]);
}
