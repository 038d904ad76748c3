// 3x3 filters for one plane of a frame. The host defines BITS, the depth of a sample, and ROWS.
//
// A work-item filters a tile of 16 columns by ROWS rows. The columns are the lanes of a vector,
// which is what makes a CPU fast, and neighbouring work-items take neighbouring tiles, which lets
// a GPU merge their loads. Both filters are separable, so a row is loaded once for three outputs.

#define PEAK ((1 << BITS) - 1)

// A sum has room for 16 samples.
#if BITS == 8
#define sample uchar
#define sample16 uchar16
#define sum short
#define sum16 short16
#else
#define sample ushort
#define sample16 ushort16
#define sum int
#define sum16 int16
#endif

// PoCL's convert_T, vload16 and vstore16 work piece by piece. Clang's own forms are twice as fast.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpsabi"
typedef sample16 __attribute__((aligned(1))) unaligned16;
#define CONVERT(type, v) __builtin_convertvector(v, type)
#define LOAD(p) (*(global const unaligned16 *)(p))
#define STORE(p, v) (*(global unaligned16 *)(p) = (v))
#define INLINE inline __attribute__((always_inline))
#else
#define PASTE(a, b) a##b
#define CONVERT(type, v) PASTE(convert_, type)(v)
#define LOAD(p) vload16(0, p)
#define STORE(p, v) vstore16(v, 0, p)
#define INLINE
#endif

typedef union {
	sum16 all;
	sum lane[16];
} lanes;

// Index -1 reads index 1, and index n reads n-1.
static INLINE int inside(int i, int n) { return min(i < 0 ? 1 : i, n - 1); }

static INLINE sum16 load(global const sample *row, int x, int width) {
	if (x + 16 <= width)
		return CONVERT(sum16, LOAD(row + x));
	lanes tail = {(sum16)row[width - 1]};
	for (int i = 0; x + i < width; i++)
		tail.lane[i] = row[x + i];
	return tail.all;
}

static INLINE void store(global sample *row, int x, int width, sum16 v) {
	if (x + 16 <= width) {
		STORE(row + x, CONVERT(sample16, v));
		return;
	}
	lanes tail = {v};
	for (int i = 0; x + i < width; i++)
		row[x + i] = tail.lane[i];
}

// The horizontal half of both filters.
typedef struct {
	sum16 smooth; // weights  1 2 1
	sum16 slope;  // weights -1 0 1
} across;

static INLINE across scan(global const sample *row, int x, int width) {
	sum16 middle = load(row, x, width);
	sum16 left = middle.s00123456789abcde, right = middle.s123456789abcdeff;
	left.s0 = row[inside(x - 1, width)];
	right.sf = row[inside(x + 16, width)];
	across h = {left + middle + middle + right, right - left};
	return h;
}

// floor(sqrt(gx*gx + gy*gy)), at most PEAK, and exact although sqrt may be a few ulp off.
static INLINE sum16 magnitude(sum16 gx, sum16 gy) {
	float16 x = CONVERT(float16, gx), y = CONVERT(float16, gy);
#if BITS == 8
	// Below 256, the half keeps the root over 60 ulp away from any whole number.
	int16 root = CONVERT(int16, sqrt(x * x + y * y + 0.5f));
#else
	// The nearest whole number is right, or one too many. The squares that tell which may wrap
	// around, but their difference is small.
	int16 root = CONVERT(int16, sqrt(x * x + y * y) + 0.5f);
	uint16 a = as_uint16(gx), b = as_uint16(gy), c = as_uint16(root);
	root += as_int16(a * a + b * b - c * c) < 0; // in a vector, true is -1
#endif
	return CONVERT(sum16, root < PEAK ? root : PEAK);
}

static INLINE void filter(bool edges, global const sample *in, global sample *out, int width, int height) {
	int x = get_global_id(0) * 16, top = get_global_id(1) * ROWS;
	if (x >= width)
		return;
	across above = scan(in + inside(top - 1, height) * width, x, width);
	across here = scan(in + top * width, x, width);
	for (int y = top; y < min(top + ROWS, height); y++) {
		across below = scan(in + inside(y + 1, height) * width, x, width);
		sum16 v;
		if (edges)
			v = magnitude(above.slope + here.slope + here.slope + below.slope, below.smooth - above.smooth);
		else
			v = (above.smooth + here.smooth + here.smooth + below.smooth + (sum)8) >> 4;
		store(out + y * width, x, width, v);
		above = here;
		here = below;
	}
}

// Without the hint, Intel's compiler vectorizes the vectors again, and runs ten times slower.
#define VECTORIZED __attribute__((vec_type_hint(float16)))

// The frames are bytes at any depth. The plane starts offset samples into each.
kernel VECTORIZED void blur(global const uchar *in, global uchar *out, int offset, int width, int height) {
	filter(false, (global const sample *)in + offset, (global sample *)out + offset, width, height);
}

kernel VECTORIZED void sobel(global const uchar *in, global uchar *out, int offset, int width, int height) {
	filter(true, (global const sample *)in + offset, (global sample *)out + offset, width, height);
}
