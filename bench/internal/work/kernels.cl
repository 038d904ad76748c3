kernel void add(global uint *acc, global const uint *a, global const uint *b) {
    size_t i = get_global_id(0);
    acc[i] += a[i] + b[i];
}

kernel void transform(global const uint *in, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = in[i] * 3 + 1;
}

// As transform, after a detour: the two factors are each other's inverse.
kernel void transform_slowly(global const uint *in, global uint *out, uint turns) {
    size_t i = get_global_id(0);
    uint v = in[i];
    for (uint turn = 0; turn < turns; turn++)
        v *= 2654435761u;
    for (uint turn = 0; turn < turns; turn++)
        v *= 244002641u;
    out[i] = v * 3 + 1;
}

// As word in transfer.go.
uint word(uint i, uint seed) { return (i + seed) * 2654435761u; }

kernel void generate(global uint *data, uint seed) {
    uint i = get_global_id(0);
    data[i] = word(i, seed);
}

kernel void check(global const uint *data, uint seed, global uint *wrong) {
    uint i = get_global_id(0);
    if (data[i] != word(i, seed))
        atomic_inc(wrong);
}

// As spin in spin.go.
uint spun(uint v, uint turns) {
    for (uint i = 0; i < turns; i++)
        v = (v ^ v >> 15) * 2654435761u + i;
    return v;
}

kernel void spin(global uint *x, uint turns) { *x = spun(1, turns); }

// Commands on the held buffers wait for it. They may be null.
kernel void spin_each(global uint *x, uint turns, global uint *held, global uint *also_held) {
    size_t i = get_global_id(0);
    x[i] = spun(x[i], turns);
}

// The kernels of a Batch write from dst[at] onwards. Neighbours read neighbouring vectors, which is what a GPU needs.
kernel void read_memory(global const uint4 *src, global uint *dst, uint at, uint items) {
    uint i = get_global_id(0);
    uint4 sum = 0;
#pragma unroll
    for (uint fetch = 0; fetch < 16; fetch++)
        sum += src[i + fetch * items];
    dst[at + i] = sum.x + sum.y + sum.z + sum.w;
}

kernel void write_memory(global uint4 *dst, uint at, uint seed) {
    uint i = get_global_id(0);
    dst[at + i] = (uint4)(word(4 * i, seed), word(4 * i + 1, seed), word(4 * i + 2, seed), word(4 * i + 3, seed));
}

kernel void copy_memory(global const uint4 *src, global uint4 *dst, uint at) {
    uint i = get_global_id(0);
    dst[at + i] = src[i];
}
