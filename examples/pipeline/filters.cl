// 3x3 filters for each plane of a frame. The host defines BITS, the depth of a sample, and the size of
// a work-item's tile: COLUMNS, which is 4 or 16, and ROWS.
//
// The columns are the lanes of a vector, which is what makes a CPU fast, and neighbouring work-items
// take neighbouring tiles, which lets a GPU merge their loads. Both filters are separable, so a row
// is loaded once for three outputs.

#define PEAK ((1 << BITS) - 1)

// A sum has room for 16 samples.
#if BITS == 8
#define sample uchar
#define sum short
#else
#define sample ushort
#define sum int
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, COLUMNS)
#define sampleN WIDE(sample)
#define sumN WIDE(sum)
#define floatN WIDE(float)
#define intN WIDE(int)
#define uintN WIDE(uint)

// The neighbours of v's lanes, with the one that v lacks.
#if COLUMNS == 16
#define LEFT_OF(v, first) (sumN)(first, v.s012, v.s3456, v.s789abcde)
#define RIGHT_OF(v, last) (sumN)(v.s12345678, v.s9abc, v.sdef, last)
#else
#define LEFT_OF(v, first) (sumN)(first, v.s012)
#define RIGHT_OF(v, last) (sumN)(v.s123, last)
#endif

// PoCL's convert_T, vload16 and vstore16 work piece by piece. Where it compiles for a CPU, clang's
// own forms are twice as fast. All other devices get standard OpenCL C.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpsabi"
typedef sampleN __attribute__((aligned(1))) unalignedN;
#define CONVERT(type, v) __builtin_convertvector(v, type)
#define LOAD(p) (*(global const unalignedN *)(p))
#define STORE(p, v) (*(global unalignedN *)(p) = (v))
#define INLINE inline __attribute__((always_inline))
#else
#define CONVERT(type, v) JOIN(convert_, type)(v)
#define LOAD(p) WIDE(vload)(0, p)
#define STORE(p, v) WIDE(vstore)(v, 0, p)
#define INLINE
#endif

// Loops over the lanes have a constant length, so that they unroll and the lanes stay in registers.
typedef union {
	sumN all;
	sum lane[COLUMNS];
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
static INLINE sumN load(global const sample *row, tile t) {
	if (t.x + COLUMNS <= t.width)
		return CONVERT(sumN, LOAD(row + t.x));
	lanes v;
	for (int i = 0; i < COLUMNS; i++)
		v.lane[i] = row[min(t.x + i, t.width - 1)];
	return v.all;
}

static INLINE void store(global sample *plane, tile t, int y, sumN all) {
	global sample *to = plane + y * t.width + t.x;
	if (t.inner || t.x + COLUMNS <= t.width) {
		STORE(to, CONVERT(sampleN, all));
		return;
	}
	lanes v = {all};
	for (int i = 0; i < COLUMNS; i++)
		if (t.x + i < t.width)
			to[i] = v.lane[i];
}

// The horizontal half of both filters.
typedef struct {
	sumN smooth; // weights  1 2 1
	sumN slope;  // weights -1 0 1
} across;

static INLINE across scan(global const sample *plane, tile t, int y) {
	sumN left, middle, right;
	if (t.inner) {
		global const sample *p = plane + y * t.width + t.x;
		left = CONVERT(sumN, LOAD(p - 1));
		middle = CONVERT(sumN, LOAD(p));
		right = CONVERT(sumN, LOAD(p + 1));
	} else {
		global const sample *row = plane + inside(y, t.height) * t.width;
		middle = load(row, t);
		left = LEFT_OF(middle, (sum)row[inside(t.x - 1, t.width)]);
		right = RIGHT_OF(middle, (sum)row[inside(t.x + COLUMNS, t.width)]);
	}
	across h = {left + middle + middle + right, right - left};
	return h;
}

// floor(sqrt(gx*gx + gy*gy)), at most PEAK, and exact although sqrt may be a few ulp off.
static INLINE sumN magnitude(sumN gx, sumN gy) {
	floatN x = CONVERT(floatN, gx), y = CONVERT(floatN, gy);
#if BITS == 8
	// Below 256, the half keeps the root over 60 ulp away from any whole number.
	intN root = CONVERT(intN, sqrt(x * x + y * y + 0.5f));
#else
	// The nearest whole number is right, or one too many. The squares that tell which may wrap
	// around, but their difference is small.
	intN root = CONVERT(intN, sqrt(x * x + y * y) + 0.5f);
	uintN a = WIDE(as_uint)(gx), b = WIDE(as_uint)(gy), c = WIDE(as_uint)(root);
	root += WIDE(as_int)(a * a + b * b - c * c) < 0; // in a vector, true is -1
#endif
	return CONVERT(sumN, root < PEAK ? root : PEAK);
}

static INLINE void filter_tile(bool edges, global const sample *in, global sample *out, tile t) {
	int rows = t.inner ? ROWS : min(ROWS, t.height - t.top);
	across above = scan(in, t, t.top - 1);
	across here = scan(in, t, t.top);
	for (int i = 0; i < rows; i++) {
		across below = scan(in, t, t.top + i + 1);
		sumN v;
		if (edges)
			v = magnitude(above.slope + here.slope + here.slope + below.slope, below.smooth - above.smooth);
		else
			v = (above.smooth + here.smooth + here.smooth + below.smooth + (sum)8) >> 4;
		store(out, t, t.top + i, v);
		above = here;
		here = below;
	}
}

// The planes follow one another: Y, Cb, Cr, alpha. So do their work-items, row by row.
static INLINE void filter(bool edges, global const sample *in, global sample *out, int2 luma, int2 chroma) {
	uint id = get_global_id(0);
	uint wide = (luma.x + COLUMNS - 1) / COLUMNS;
	uint high = (luma.y + ROWS - 1) / ROWS;
	int x = id % wide * COLUMNS;
	int top = id / wide % high * ROWS;
	int plane = id / wide / high;
	int2 size = plane == 1 || plane == 2 ? chroma : luma;
	int start = plane == 0 ? 0 : luma.x * luma.y + (plane - 1) * chroma.x * chroma.y;

	// With inner a constant in each call, the compiler makes two versions.
	tile inner = {x, top, size.x, size.y, true};
	tile border = {x, top, size.x, size.y, false};
	if (x > 0 && top > 0 && x + COLUMNS < size.x && top + ROWS < size.y)
		filter_tile(edges, in + start, out + start, inner);
	else if (x < size.x && top < size.y)
		filter_tile(edges, in + start, out + start, border);
}

// Without the hint, Intel's compiler vectorizes the vectors again, and runs ten times slower.
#define VECTORIZED __attribute__((vec_type_hint(floatN)))

// The frames are bytes at any depth. luma and chroma are the planes' widths and heights.
kernel VECTORIZED void blur(global const uchar *in, global uchar *out, int2 luma, int2 chroma) {
	filter(false, (global const sample *)in, (global sample *)out, luma, chroma);
}

kernel VECTORIZED void sobel(global const uchar *in, global uchar *out, int2 luma, int2 chroma) {
	filter(true, (global const sample *)in, (global sample *)out, luma, chroma);
}
