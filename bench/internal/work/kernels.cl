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
kernel void spin(global uint *x, uint turns) {
    uint v = 1;
    for (uint i = 0; i < turns; i++)
        v = (v ^ v >> 15) * 2654435761u + i;
    *x = v;
}
