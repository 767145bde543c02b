// A FILTER x FILTER convolution of an image of `count` floats, ROW to a row. The last row may be
// short, and every pixel outside the image counts as zero. weights.at[0][0] meets the pixel above
// and to the left.
//
// A work item makes one tile, SPAN pixels wide and ROWS high, in one of three forms:
//   IMAGES  reads its column through a sampler, which gives the zeros outside;
//   RUNS=0  reads each pixel of the tile and its halo once, into registers (GPUs);
//   RUNS=1  walks along one row, sixteen pixels at a step (CPUs).

#define RADIUS (FILTER / 2)
#define TILES_PER_ROW ((ROW + SPAN - 1) / SPAN)

typedef union {
    float at[FILTER][FILTER];
    float16 packed[6];
} Weights;

// The weights come as vectors, since rusticl 22 takes no struct as an argument.
#define WEIGHT_ARGUMENTS float16 w0, float16 w1, float16 w2, float16 w3, float16 w4, float16 w5
#define UNPACKED_WEIGHTS {.packed = {w0, w1, w2, w3, w4, w5}}

// A 1-D launch takes the tiles in reading order, so no work-group size leaves items idle.
INLINE long tile_left(void) {
    return (long)(get_work_dim() == 1 ? get_global_id(0) % TILES_PER_ROW : get_global_id(0)) * SPAN;
}

INLINE long tile_top(void) {
    return (long)(get_work_dim() == 1 ? get_global_id(0) / TILES_PER_ROW : get_global_id(1)) * ROWS;
}

INLINE bool in_image(long x, long y, long count) {
    return x >= 0 && x < ROW && y >= 0 && y * ROW + x < count;
}

INLINE float pixel(__global const float *in, long x, long y, long count) {
    return in_image(x, y, count) ? in[y * ROW + x] : 0.0f;
}

#if IMAGES

__constant sampler_t ZEROS_OUTSIDE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

KERNEL void convolution(__read_only image2d_t in, __write_only image2d_t out, const long count,
                        WEIGHT_ARGUMENTS) {
    const Weights weights = UNPACKED_WEIGHTS;
    if (!in_image(tile_left(), tile_top(), count))
        return;
    const int x = tile_left(), top = tile_top(), height = get_image_height(out);
    float sums[ROWS] = {0.0f};
#pragma unroll
    for (int row = 0; row < ROWS + 2 * RADIUS; row++) {
#pragma unroll
        for (int tap = 0; tap < FILTER; tap++) {
            const float value = read_imagef(in, ZEROS_OUTSIDE, (int2)(x + tap - RADIUS, top + row - RADIUS)).x;
#pragma unroll
            for (int made = 0; made < ROWS; made++)
                if (row >= made && row < made + FILTER)
                    sums[made] += weights.at[row - made][tap] * value;
        }
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        if (top + row < height)
            write_imagef(out, (int2)(x, top + row), (float4)(sums[row]));
}

#elif !RUNS

// `whole` says that the tile and the rows of its halo lie in the image. It is a constant at each
// call, so the common case compiles to straight code with all its loads in flight together.
INLINE void convolve_tile(__global const float *in, __global float *out, long count,
                          const Weights *weights, long left, long top, bool whole) {
    float sums[ROWS][SPAN] = {{0.0f}};
#pragma unroll
    for (int row = 0; row < ROWS + 2 * RADIUS; row++) {
        const long y = top + row - RADIUS;
        float line[SPAN + 2 * RADIUS];
        if (whole) {
            __global const float *from = in + y * ROW + left;
#pragma unroll
            for (int i = 0; i < SPAN; i += LANES)
                STORE_UNALIGNED(LOAD(from + i), line + RADIUS + i);
#pragma unroll
            for (int i = 0; i < RADIUS; i++) {
                line[i] = left + i >= RADIUS ? from[i - RADIUS] : 0.0f;
                line[RADIUS + SPAN + i] = left + SPAN + i < ROW ? from[SPAN + i] : 0.0f;
            }
        } else {
#pragma unroll
            for (int i = 0; i < SPAN + 2 * RADIUS; i++)
                line[i] = pixel(in, left + i - RADIUS, y, count);
        }
#pragma unroll
        for (int made = 0; made < ROWS; made++) {
            if (row < made || row >= made + FILTER)
                continue;
#pragma unroll
            for (int tap = 0; tap < FILTER; tap++)
#pragma unroll
                for (int i = 0; i < SPAN; i++)
                    sums[made][i] += weights->at[row - made][tap] * line[i + tap];
        }
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        const long first = (top + row) * ROW + left;
        if (whole) {
#pragma unroll
            for (int i = 0; i < SPAN; i += LANES)
                STORE(LOAD_UNALIGNED(sums[row] + i), out + first + i);
        } else {
#pragma unroll
            for (int i = 0; i < SPAN; i++)
                if (in_image(left + i, top + row, count))
                    out[first + i] = sums[row][i];
        }
    }
}

KERNEL void convolution(__global const float *restrict in, __global float *restrict out,
                        const long count, WEIGHT_ARGUMENTS) {
    const Weights weights = UNPACKED_WEIGHTS;
    const long left = tile_left(), top = tile_top();
    if (left + SPAN <= ROW && top >= RADIUS && (top + ROWS + RADIUS) * ROW <= count)
        convolve_tile(in, out, count, &weights, left, top, true);
    else if (in_image(left, top, count))
        convolve_tile(in, out, count, &weights, left, top, false);
}

#else

// The sixteen pixels from (x, y) on, with zeros for those outside the image.
INLINE float16 edge_pixels(__global const float *in, long x, long y, long count) {
    if (!in_image(x, y, count))
        return 0.0f;
    if (in_image(x + 15, y, count))
        return LOAD(in + y * ROW + x);
    float lanes[16];
    for (int i = 0; i < 16; i++)
        lanes[i] = pixel(in, x + i, y, count);
    return vload16(0, lanes);
}

// `here` moved sideways by `by` pixels, filled from its neighbours.
INLINE float16 shifted(float16 before, float16 here, float16 after, int by) {
    switch (by) {
    case -4: return (float16)(before.scdef, here.lo, here.s89ab);
    case -3: return (float16)(before.sdef, here.lo, here.s89ab, here.sc);
    case -2: return (float16)(before.sef, here.lo, here.s89ab, here.scd);
    case -1: return (float16)(before.sf, here.lo, here.s89ab, here.scde);
    case 1: return (float16)(here.s123, here.s4567, here.hi, after.s0);
    case 2: return (float16)(here.s23, here.s4567, here.hi, after.s01);
    case 3: return (float16)(here.s3, here.s4567, here.hi, after.s012);
    case 4: return (float16)(here.s4567, here.hi, after.s0123);
    default: return here;
    }
}

// For each column of the filter, its weights times the sixteen pixels from x on, summed downwards.
// Shifting these sums, not the pixels, takes one shuffle for each column instead of one for each tap.
INLINE void sum_columns(__global const float *in, long count, const Weights *weights, long x,
                        long y, bool whole, float16 *sums) {
#pragma unroll
    for (int row = 0; row < FILTER; row++) {
        const long from = y + row - RADIUS;
        const float16 pixels = whole ? LOAD(in + from * ROW + x) : edge_pixels(in, x, from, count);
#pragma unroll
        for (int tap = 0; tap < FILTER; tap++)
            sums[tap] = weights->at[row][tap] * pixels + (row ? sums[tap] : 0.0f);
    }
}

KERNEL void convolution(__global const float *restrict in, __global float *restrict out,
                        const long count, WEIGHT_ARGUMENTS) {
    const Weights weights = UNPACKED_WEIGHTS;
    const long left = tile_left(), y = tile_top();
    if (!in_image(left, y, count))
        return;
    const long end = min((long)ROW, count - y * ROW), right = min(left + SPAN, end);
    const long whole_until = y >= RADIUS && (y + RADIUS + 1) * ROW <= count ? ROW : 0;
    float16 before[FILTER], here[FILTER], after[FILTER];
    sum_columns(in, count, &weights, left - 16, y, false, before);
    sum_columns(in, count, &weights, left, y, false, here);
    for (long x = left; x < right; x += 16) {
        if (x + 32 <= whole_until)
            sum_columns(in, count, &weights, x + 16, y, true, after);
        else
            sum_columns(in, count, &weights, x + 16, y, false, after);
        // Several rows read in step defeat the hardware's prefetcher; only the lowest is new.
        PREFETCH(in + (y + RADIUS) * ROW + x + 1024);
        float16 sum = 0.0f;
#pragma unroll
        for (int tap = 0; tap < FILTER; tap++) {
            sum += shifted(before[tap], here[tap], after[tap], tap - RADIUS);
            before[tap] = here[tap];
            here[tap] = after[tap];
        }
        if (x + 16 <= end) {
            STORE(sum, out + y * ROW + x);
        } else {
            float lanes[16];
            vstore16(sum, 0, lanes);
            for (int i = 0; x + i < end; i++)
                out[y * ROW + x + i] = lanes[i];
        }
    }
}

#endif
