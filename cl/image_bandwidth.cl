// out = the sum of the SLICES bands of an image of float4 pixels, each band of `rows` rows. So nearly
// all the traffic is reads of the image, and each pixel is read once.

__constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

__kernel void image_bandwidth(__read_only image2d_t in, __global float *restrict out, const uint rows) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (y >= rows)
        return;
    float4 sum = 0;
#pragma unroll
    for (int band = 0; band < SLICES; band++)
        sum += read_imagef(in, NEAREST, (int2)(x, band * rows + y));
    STORE(sum, out + ((ulong)y * get_global_size(0) + x) * 4);
}
