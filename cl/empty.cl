// A launch and next to nothing else: one work item moves one element, which shows that it ran.

__kernel void empty(__global const uint *in, __global uint *out) {
    *out = *in;
}
