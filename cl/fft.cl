// Forward FFTs of POINTS complex numbers each, by Stockham's algorithm, which needs no reordering.
//
// One launch of `fft` is one pass of a large RADIX, after passes whose radices multiply to DONE. A
// transform that fits in local memory takes a single pass. A work group takes COLUMNS butterflies of
// that radix, neighbours in memory so that its accesses merge. RADIX / 8 items share a butterfly,
// and work through it in radix-8 stages in registers, trading values through local memory.
//
// A transform that is too long for local memory can still take a single pass in registers, which
// `fft_in_registers` makes.
//
// `roots` holds exp(-2 pi i k / ROOTS).

typedef Vector Complex;

#if DOUBLE
#define SQRT_HALF M_SQRT1_2
#else
#define SQRT_HALF M_SQRT1_2_F
#endif

INLINE Complex times(Complex a, Complex b) {
    return (Complex)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

INLINE Complex times_minus_i(Complex a) {
    return (Complex)(a.y, -a.x);
}

// Each of these transforms values that lie `apart` from each other, in place.
INLINE void transform_2(Complex *v, int apart) {
    const Complex a = v[0], b = v[apart];
    v[0] = a + b;
    v[apart] = a - b;
}

INLINE void transform_4(Complex *v, int apart) {
    transform_2(v, 2 * apart);
    transform_2(v + apart, 2 * apart);
    const Complex a = v[0], b = v[apart], c = v[2 * apart], d = times_minus_i(v[3 * apart]);
    v[0] = a + b;
    v[apart] = c + d;
    v[2 * apart] = a - b;
    v[3 * apart] = c - d;
}

INLINE void transform_8(Complex *v) {
    transform_4(v, 2);
    transform_4(v + 1, 2);
    const Complex even[4] = {v[0], v[2], v[4], v[6]};
    const Complex odd[4] = {v[1], (times_minus_i(v[3]) + v[3]) * SQRT_HALF, times_minus_i(v[5]),
                            (times_minus_i(v[7]) - v[7]) * SQRT_HALF};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        v[i] = even[i] + odd[i];
        v[i + 4] = even[i] - odd[i];
    }
}

// Multiplies value i by root to the power i. Products cost less than scattered loads.
INLINE void twiddle(Complex *v, int apart, int count, Complex root) {
    Complex powers[8];
    powers[1] = root;
#pragma unroll
    for (int i = 1; i < count; i++) {
        if (i > 1)
            powers[i] = times(powers[i / 2], powers[i - i / 2]);
        v[i * apart] = times(v[i * apart], powers[i]);
    }
}

#if defined(RADIX)

#define ITEMS (RADIX / 8)
#define BUTTERFLIES (POINTS / RADIX)
// The padding and the odd pitch keep items off each other's banks, along a column and across.
#define PADDED(index) ((index) + (index) / 16)
#define PITCH (PADDED(RADIX) + 1)

// The stage after stages whose radices multiply to `done`. v[i] is element `item + i * ITEMS`.
INLINE void stage(Complex *v, uint item, int done, __global const Complex *roots) {
    const int radix = RADIX / done < 8 ? RADIX / done : 8, apart = 8 / radix;
#pragma unroll
    for (int i = 0; i < apart; i++) {
        twiddle(v + i, apart, radix, roots[(item + i * ITEMS) % done * (ROOTS / (done * radix))]);
        if (radix == 8)
            transform_8(v);
        else if (radix == 4)
            transform_4(v + i, apart);
        else
            transform_2(v + i, apart);
    }
}

INLINE void put(__local Complex *column, const Complex *v, uint item, int done) {
#pragma unroll
    for (int i = 0; i < 8; i++)
        column[PADDED(item / done * done * 8 + item % done + i * done)] = v[i];
}

INLINE void get(__local const Complex *column, Complex *v, uint item) {
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = column[PADDED(item + i * ITEMS)];
}

#define NEXT_STAGE(done) \
    barrier(CLK_LOCAL_MEM_FENCE); \
    get(tile + column * PITCH, v, item); \
    stage(v, item, done, roots);
#define HAND_ON(done) \
    barrier(CLK_LOCAL_MEM_FENCE); \
    put(tile + column * PITCH, v, item, done);

__kernel __attribute__((reqd_work_group_size(COLUMNS * ITEMS, 1, 1)))
void fft(__global const ELEMENT *in, __global ELEMENT *out, const ulong transforms,
         __global const Complex *roots) {
    __local Complex tile[COLUMNS * PITCH];
    const uint id = get_local_id(0);
    Complex v[8];

    // Neighbouring items go along whichever direction is contiguous: first in the input,
    uint column = BUTTERFLIES > 1 ? id % COLUMNS : id / ITEMS;
    uint item = BUTTERFLIES > 1 ? id / COLUMNS : id % ITEMS;
    ulong butterfly = (ulong)get_group_id(0) * COLUMNS + column;
    uint place = butterfly % BUTTERFLIES;
    in += 2 * (min(butterfly / BUTTERFLIES, transforms - 1) * POINTS + place + item * BUTTERFLIES);
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = LOAD(in + 2 * i * ITEMS * BUTTERFLIES);
#if DONE > 1
    const uint turn = place % DONE * (ROOTS / (DONE * RADIX));
    const Complex common = roots[turn * item];
    twiddle(v, 1, 8, roots[turn * ITEMS]);
#pragma unroll
    for (int i = 0; i < 8; i++)
        v[i] = times(v[i], common);
#endif
    transform_8(v);
    put(tile + column * PITCH, v, item, 1);

    // and then in the output.
    column = DONE > 1 ? id % COLUMNS : id / ITEMS;
    item = DONE > 1 ? id / COLUMNS : id % ITEMS;
    NEXT_STAGE(8)
#if RADIX > 64
    HAND_ON(8)
    NEXT_STAGE(64)
#endif
#if RADIX > 512
    HAND_ON(64)
    NEXT_STAGE(512)
#endif
    butterfly = (ulong)get_group_id(0) * COLUMNS + column;
    place = butterfly % BUTTERFLIES;
    out += 2 * (butterfly / BUTTERFLIES * POINTS + place / DONE * DONE * RADIX + place % DONE + item * DONE);
    if (butterfly / BUTTERFLIES < transforms)
#pragma unroll
        for (int i = 0; i < 8; i++)
            STORE(v[i], out + 2 * i * ITEMS * DONE);
}

#elif defined(TILE)

// Each item holds 32 points: v[i] is point `item + i * ITEMS`.
#define ITEMS (POINTS / 32)
#define PADDED(index) ((index) + (index) / 32)

// Returns exp(-2 pi i k / 32) for k up to 8. It folds to a constant where k is one.
INLINE Complex root_of_32(int k) {
    const float cosines[9] = {1, 0.98078528f, 0.92387953f, 0.83146961f, 0.70710678f,
                              0.55557023f, 0.38268343f, 0.19509032f, 0};
    return (Complex)(cosines[k], -cosines[8 - k]);
}

// Twiddles and transforms 4 to 32 values, as four interleaved transforms that are then joined.
INLINE void transform_many(Complex *v, int apart, int count, bool has_twiddles, Complex root) {
    const int quarter = count / 4;
    const Complex square = times(root, root);
    Complex t[32];
#pragma unroll
    for (int part = 0; part < 4; part++) {
        Complex *own = t + part * quarter;
#pragma unroll
        for (int i = 0; i < quarter; i++)
            own[i] = v[(part + 4 * i) * apart];
        if (has_twiddles)
            twiddle(own, 1, quarter, times(square, square));
        if (quarter == 8)
            transform_8(own);
        else if (quarter == 4)
            transform_4(own, 1);
        else if (quarter == 2)
            transform_2(own, 1);
    }
#pragma unroll
    for (int i = 0; i < quarter; i++) {
        const Complex turn = root_of_32(i * 32 / count);
        if (has_twiddles || i > 0)
            twiddle(t + i, quarter, 4, has_twiddles ? times(root, turn) : turn);
        transform_4(t + i, quarter);
    }
#pragma unroll
    for (int i = 0; i < count; i++)
        v[i * apart] = t[i];
}

// Hands one part of each point on to the next stage, a TILE of them at a time.
INLINE void trade(float *parts, __local float *tile, uint item, int done) {
    const uint first = item / done * done * 32 + item % done;
    float taken[32];
#pragma unroll
    for (int round = 0; round < POINTS / TILE; round++) {
        if (first / TILE == round)
#pragma unroll
            for (int i = 0; i < 32; i++)
                tile[PADDED(first % TILE) + PADDED(i * done)] = parts[i];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int i = 0; i < TILE / ITEMS; i++)
            taken[round * TILE / ITEMS + i] = tile[PADDED(item) + PADDED(i * ITEMS)];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int i = 0; i < 32; i++)
        parts[i] = taken[i];
}

INLINE void hand_on(Complex *v, __local float *tile, uint item, int done) {
    float real[32], imaginary[32];
#pragma unroll
    for (int i = 0; i < 32; i++) {
        real[i] = v[i].x;
        imaginary[i] = v[i].y;
    }
    trade(real, tile, item, done);
    trade(imaginary, tile, item, done);
#pragma unroll
    for (int i = 0; i < 32; i++)
        v[i] = (Complex)(real[i], imaginary[i]);
}

// A work group makes one transform, in stages of radix 32, 32 and what is left.
__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void fft_in_registers(__global const ELEMENT *in, __global ELEMENT *out, const ulong transforms,
                      __global const Complex *roots) {
    __local float tile[PADDED(TILE)];
    const uint item = get_local_id(0);
    const ulong first = 2 * ((ulong)get_group_id(0) * POINTS + item);
    Complex v[32];
#pragma unroll
    for (int i = 0; i < 32; i++)
        v[i] = LOAD(in + first + 2 * i * ITEMS);
    transform_many(v, 1, 32, false, 0);
    hand_on(v, tile, item, 1);
    transform_many(v, 1, 32, true, roots[item % 32 * (ROOTS / 1024)]);
    hand_on(v, tile, item, 32);
#pragma unroll
    for (int i = 0; i < 1024 / ITEMS; i++)
        transform_many(v + i, 1024 / ITEMS, POINTS / 1024, true, roots[(item + i * ITEMS) * (ROOTS / POINTS)]);
#pragma unroll
    for (int i = 0; i < 32; i++)
        STORE(v[i], out + first + 2 * i * ITEMS);
}

#else

// Real input is transformed as POINTS pairs. This makes the POINTS + 1 bins of its own spectrum.
__kernel void untangle(__global const ELEMENT *in, __global ELEMENT *out, const ulong transforms,
                       __global const Complex *roots) {
    const ulong transform = get_global_id(0) / (POINTS + 1);
    const uint bin = get_global_id(0) % (POINTS + 1);
    if (transform >= transforms)
        return;
    in += 2 * transform * POINTS;
    const Complex own = LOAD(in + 2 * (bin % POINTS));
    const Complex mirrored = LOAD(in + 2 * ((POINTS - bin) % POINTS)) * (Complex)(1, -1);
    const Complex twice = own + mirrored + times(times_minus_i(own - mirrored), roots[bin]);
    STORE(twice * (ELEMENT)0.5f, out + 2 * get_global_id(0));
}

#endif
