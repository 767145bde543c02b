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

// The next two work on `size` bytes. An item takes `span` words, and the first also takes the bytes
// that make no whole word.

// Copies a buffer, to save what a kernel will change or to put it back.
__kernel void restore(__global const uint *restrict from, __global uint *restrict to,
                      const ulong size, const ulong span) {
    const ulong first = get_global_id(0) * span, end = min(first + span, size / 4);
    for (ulong i = first; i < end; i++)
        to[i] = from[i];
    if (first == 0)
        for (ulong i = size / 4 * 4; i < size; i++)
            ((__global uchar *)to)[i] = ((__global const uchar *)from)[i];
}

// Overwrites an output before a check, so that nothing in it is left from an earlier sample. All
// four bytes of `word` are the same.
__kernel void poison(__global uint *data, const uint word, const ulong size, const ulong span) {
    const ulong first = get_global_id(0) * span, end = min(first + span, size / 4);
    for (ulong i = first; i < end; i++)
        data[i] = word;
    if (first == 0)
        for (ulong i = size / 4 * 4; i < size; i++)
            ((__global uchar *)data)[i] = word;
}
