// One work item follows a chain of pointers for `bursts` times BURST loads, each of which needs the one before. The
// time of a hop is the latency of whichever cache holds the chain.
//
// A link is the first three words of a line of LINE words: the place of the next link, that of the
// link WALKERS further on, and a stamp. `state` holds the place reached and its stamp, and starts as
// zeros. Each launch goes on from there, so a short one never meets the lines of the one before.

__kernel __attribute__((reqd_work_group_size(WALKERS, 1, 1)))
void pointer_chase(__global const uint *restrict chain, __global uint *restrict state,
                   const ulong lines, const uint bursts, const uint lines_to_touch) {
    const uint id = get_local_id(0);
    const bool is_first = state[1] == 0;

    // The first launch leaves the caches as a whole lap would. Side by side, that takes far less time.
    uint place = state[0];
    for (uint hop = is_first ? id : 0; hop; hop--)
        place = chain[place];
    for (uint stride = is_first ? lines / WALKERS : 0; stride; stride--) {
        place = chain[place + 1];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    // The nearest caches do not keep their lines from launch to launch, so a small chain is read again.
#pragma unroll 8
    for (uint line = id; line < lines_to_touch; line += WALKERS)
        place |= chain[line * LINE];
    barrier(CLK_GLOBAL_MEM_FENCE);

    // No place is odd, but the compiler cannot know that, and so must keep the loads above.
    if (id == 0 || place % 2) {
        // A CPU's compiler may keep a variable that lives across a barrier in memory, so this is a new one.
        uint reached = state[0];
        // Mesa's llvmpipe ends a kernel's loops after 65,535 rounds, so each round makes many hops.
        for (uint left = bursts; left; left--)
#pragma unroll
            for (int hop = 0; hop < BURST; hop++)
                reached = chain[reached];
        state[0] = reached;
        state[1] = chain[reached + 2];
    }
}
