// The FFT on every device, by Stockham's method, which needs no reordering at the end. It is used on two levels.
// A long transform is a few passes through memory, each of which transforms columns of at most POINTS points.
// A column is transformed in fast memory, in stages whose radices are 4, 2, 3, 5 and 7.
//
// Real and Whole are float and int, or vectors of them. FAST is the address space of the fast memory.
#pragma OPENCL FP_CONTRACT ON

#define MAX_RADIX 7

typedef struct { Real re, im; } Point;

INLINE Point plus(Point a, Point b) { return (Point){a.re + b.re, a.im + b.im}; }
INLINE Point minus(Point a, Point b) { return (Point){a.re - b.re, a.im - b.im}; }
INLINE Point times(Point a, Point b) { return (Point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE Point times_i(Point a) { return (Point){-a.im, a.re}; }
INLINE Point plus_scaled(Point a, Point b, Real by) { return (Point){a.re + b.re * by, a.im + b.im * by}; }

// root returns exp(-2 pi i k/n), for k below n. Whole quarter turns are taken off in integers, so no digit is
// lost to a large angle. The rest is a Taylor series, since the drivers' sin and cos are slow or inexact.
INLINE Point root(Whole k, int n) {
	Whole quarters = TO_WHOLE(TO_REAL(k) * (4.0f / n) + 0.5f);
	Real x = TO_REAL(quarters * n - 4 * k) * (M_PI_2_F / n), xx = x * x;
	Real s = x + x * xx * (-1 / 6.0f + xx * (1 / 120.0f + xx * (-1 / 5040.0f + xx * (1 / 362880.0f))));
	Real c = 1 + xx * (-1 / 2.0f + xx * (1 / 24.0f + xx * (-1 / 720.0f + xx * (1 / 40320.0f))));
	Real re = (quarters & 1) != 0 ? s : c, im = (quarters & 1) != 0 ? -c : s;
	return (Point){(quarters & 2) != 0 ? -re : re, (quarters & 2) != 0 ? -im : im};
}

// transform_odd takes the points in pairs from both ends, whose roots are conjugates.
INLINE void transform_odd(Point *out, const Point *in, int radix) {
	out[0] = in[0];
#pragma unroll
	for (int k = 1; k <= MAX_RADIX / 2; k++) {
		if (k > radix / 2) continue;
		Point even = in[0], odd = {0, 0};
#pragma unroll
		for (int t = 1; t <= MAX_RADIX / 2; t++) {
			if (t > radix / 2) continue;
			Point w = root(k * t % radix, radix);
			even = plus_scaled(even, plus(in[t], in[radix - t]), w.re);
			odd = plus_scaled(odd, minus(in[t], in[radix - t]), w.im);
		}
		out[0] = plus(out[0], plus(in[k], in[radix - k]));
		out[k] = plus(even, times_i(odd));
		out[radix - k] = minus(even, times_i(odd));
	}
}

// FOR_POINTS has a constant length, so that every compiler unrolls it, and keeps the points in registers.
#define FOR_POINTS(k, first, radix) _Pragma("unroll") for (int k = first; k < MAX_RADIX; k++) if (k < radix)

// butterfly transforms radix points that lie gap apart, and stores them spread apart, each times its twiddle.
INLINE void butterfly(FAST Point *to, uint spread, FAST const Point *from, uint gap, const Point *twiddles, int radix) {
	Point in[MAX_RADIX], out[MAX_RADIX];
	FOR_POINTS(t, 0, radix) in[t] = from[t * gap];
	if (radix == 2) {
		out[0] = plus(in[0], in[1]);
		out[1] = minus(in[0], in[1]);
	} else if (radix == 4) {
		Point a = plus(in[0], in[2]), b = minus(in[0], in[2]), c = plus(in[1], in[3]), d = times_i(minus(in[1], in[3]));
		out[0] = plus(a, c);
		out[1] = minus(b, d);
		out[2] = minus(a, c);
		out[3] = plus(b, d);
	} else {
		transform_odd(out, in, radix);
	}
	to[0] = out[0];
	FOR_POINTS(k, 1, radix) to[k * spread] = times(out[k], twiddles[k]);
}

// NEXT_STAGE calls stage with a constant factor of the length that is left, and sets radix to it.
#define NEXT_STAGE(left, radix, stage) \
	if (left % 4 == 0) stage(radix = 4); \
	else if (left % 2 == 0) stage(radix = 2); \
	else if (left % 3 == 0) stage(radix = 3); \
	else if (left % 5 == 0) stage(radix = 5); \
	else stage(radix = 7)

// A pass reads columns of length points that lie gap apart, and writes them spread apart. Spread is the product of
// the earlier passes' lengths. For the inverse, the first pass and the last take conjugates, through sign and scale.
#define PASS_PARAMS uint length, uint gap, uint spread, float sign, float2 scale

// column_start returns the position of a column's first point, where its points lie so far apart.
INLINE uint column_start(uint column, uint length, uint apart) { return column / apart * apart * length + column % apart; }
