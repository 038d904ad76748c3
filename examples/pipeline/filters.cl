// 3x3 filters for each plane of a frame. The host defines BITS, the depth of a sample, and ROWS.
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

// PoCL's convert_T, vload16 and vstore16 work piece by piece. Where it compiles for a CPU, clang's
// own forms are twice as fast. All other devices get standard OpenCL C.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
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

// A tile is where a work-item is in its plane. Nearly all are inner tiles: those and their
// neighbours lie wholly in the plane, so they are filtered with no bounds checks.
typedef struct {
	int x, top, width, height;
	bool inner;
} tile;

// Index -1 reads index 1, and index n reads n-1.
static INLINE int inside(int i, int n) { return min(i < 0 ? 1 : i, n - 1); }

// load returns the tile's part of a row. Past the row's end, it repeats the last sample.
static INLINE sum16 load(global const sample *row, tile t) {
	if (t.x + 16 <= t.width)
		return CONVERT(sum16, LOAD(row + t.x));
	lanes v = {(sum16)row[t.width - 1]};
	for (int i = 0; i < t.width - t.x; i++)
		v.lane[i] = row[t.x + i];
	return v.all;
}

static INLINE void store(global sample *plane, tile t, int y, sum16 all) {
	global sample *to = plane + y * t.width + t.x;
	if (t.inner || t.x + 16 <= t.width) {
		STORE(to, CONVERT(sample16, all));
		return;
	}
	lanes v = {all};
	for (int i = 0; i < t.width - t.x; i++)
		to[i] = v.lane[i];
}

// The horizontal half of both filters.
typedef struct {
	sum16 smooth; // weights  1 2 1
	sum16 slope;  // weights -1 0 1
} across;

static INLINE across scan(global const sample *plane, tile t, int y) {
	sum16 left, middle, right;
	if (t.inner) {
		global const sample *p = plane + y * t.width + t.x;
		left = CONVERT(sum16, LOAD(p - 1));
		middle = CONVERT(sum16, LOAD(p));
		right = CONVERT(sum16, LOAD(p + 1));
	} else {
		global const sample *row = plane + inside(y, t.height) * t.width;
		middle = load(row, t);
		left = middle.s00123456789abcde;
		left.s0 = row[inside(t.x - 1, t.width)];
		right = middle.s123456789abcdeff;
		right.sf = row[inside(t.x + 16, t.width)];
	}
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

static INLINE void filter_tile(bool edges, global const sample *in, global sample *out, tile t) {
	int rows = t.inner ? ROWS : min(ROWS, t.height - t.top);
	across above = scan(in, t, t.top - 1), here = scan(in, t, t.top);
	for (int i = 0; i < rows; i++) {
		across below = scan(in, t, t.top + i + 1);
		sum16 v;
		if (edges)
			v = magnitude(above.slope + here.slope + here.slope + below.slope, below.smooth - above.smooth);
		else
			v = (above.smooth + here.smooth + here.smooth + below.smooth + (sum)8) >> 4;
		store(out, t, t.top + i, v);
		above = here;
		here = below;
	}
}

// The planes follow one another: Y, Cb, Cr, alpha. The third work dimension picks one.
static INLINE void filter(bool edges, global const sample *in, global sample *out, int2 luma, int2 chroma) {
	int x = get_global_id(0) * 16, top = get_global_id(1) * ROWS, plane = get_global_id(2);
	int2 size = plane == 1 || plane == 2 ? chroma : luma;
	int start = plane == 0 ? 0 : luma.x * luma.y + (plane - 1) * chroma.x * chroma.y;

	// With inner a constant in each call, the compiler makes two versions.
	tile inner = {x, top, size.x, size.y, true}, border = {x, top, size.x, size.y, false};
	if (x > 0 && top > 0 && x + 16 < size.x && top + ROWS < size.y)
		filter_tile(edges, in + start, out + start, inner);
	else if (x < size.x && top < size.y)
		filter_tile(edges, in + start, out + start, border);
}

// Without the hint, Intel's compiler vectorizes the vectors again, and runs ten times slower.
#define VECTORIZED __attribute__((vec_type_hint(float16)))

// The frames are bytes at any depth. luma and chroma are the planes' widths and heights.
kernel VECTORIZED void blur(global const uchar *in, global uchar *out, int2 luma, int2 chroma) {
	filter(false, (global const sample *)in, (global sample *)out, luma, chroma);
}

kernel VECTORIZED void sobel(global const uchar *in, global uchar *out, int2 luma, int2 chroma) {
	filter(true, (global const sample *)in, (global sample *)out, luma, chroma);
}
