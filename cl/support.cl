// Kernels that serve the measurement and are never reported.

// Keeps the device busy in proportion to `steps`, so that its event timer can be checked.
// Each step needs the one before, and the result is stored, so no compiler can shorten it.
__kernel void spin(__global uint *out, const uint steps) {
    uint state = steps;
    for (uint i = 0; i < steps; i++)
        state = (state ^ (state >> 15)) * 2654435761u + i;
    *out = state;
}

// Evicts the caches by reading `data`. Writing would leave dirty lines, and the next kernel would
// pay for their write-back. No element equals `absent`, which the compiler cannot know.
__kernel void evict(__global uint4 *data, const uint absent) {
    const size_t i = get_global_id(0);
    if (any(data[i] == absent))
        data[i] = 0;
}

// Overwrites an output before a check, so that nothing in it is left from an earlier sample.
__kernel void poison(__global uint *data, const uint word) {
    data[get_global_id(0)] = word;
}
