// Kernels with arguments beyond plain buffers, for arguments.toml.

// Halves an image. A linear sampler averages the four pixels around the corner that it is given.
__kernel void shrink(__read_only image2d_t in, __write_only image2d_t out, sampler_t sampler) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (any(at >= get_image_dim(out)))
        return;
    write_imagef(out, at, read_imagef(in, sampler, convert_float2(2 * at + 1)));
}

// Scales and shifts halves. With vload_half, they need no extension.
__kernel void scale_halves(__global const half *in, __global half *out, float2 scale_and_shift) {
    const size_t i = get_global_id(0);
    vstore_half4(vload_half4(i, in) * scale_and_shift.x + scale_and_shift.y, i, out);
}

typedef struct {
    float3 position;
    float3 velocity;
    float mass;
    uint bounces;
} Particle;

typedef struct {
    float3 force;
    float time;
    uint count;
} Step;

// Moves each particle for one step, and turns it back at the floor.
__kernel void move(__global Particle *particles, Step step) {
    if (get_global_id(0) >= step.count)
        return;
    Particle own = particles[get_global_id(0)];
    own.velocity += step.force * (step.time / own.mass);
    own.position += own.velocity * step.time;
    if (own.position.z < 0) {
        own.velocity.z = fabs(own.velocity.z);
        own.bounces++;
    }
    particles[get_global_id(0)] = own;
}
