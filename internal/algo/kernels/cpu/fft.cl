// A pass of the FFT on a CPU. Eight columns are transformed side by side, in vector lanes.
typedef float8 Real;
typedef int8 Whole;
#define TO_REAL convert_float8
#define TO_WHOLE convert_int8
#define FAST // not private, which a compiler of OpenCL 2.0 or later would tell from a plain pointer
#include "fft.cl"

#define COLUMNS 8
#define LANE_NUMBERS ((int8)(0, 1, 2, 3, 4, 5, 6, 7))

INLINE void stage(Point *to, const Point *from, const Point *roots, uint length, uint spread, int radix) {
	uint gap = length / radix;
	for (uint first = 0; first < gap; first += spread) {
		Point twiddles[MAX_RADIX];
		FOR_POINTS(k, 1, radix) {
			const float *w = (const float *)&roots[first * k / COLUMNS] + first * k % COLUMNS;
			twiddles[k] = (Point){w[0], w[COLUMNS]};
		}
		for (uint j = 0; j < spread; j++) butterfly(to + first * radix + j, spread, from + first + j, gap, twiddles, radix);
	}
}

// transform returns whichever of the two buffers has the result.
INLINE Point *transform(Point *from, Point *to, const Point *roots, uint length) {
	for (uint left = length, radix; left > 1; left /= radix) {
#define STAGE(radix) stage(to, from, roots, length, length / left, radix)
		NEXT_STAGE(left, radix, STAGE);
		Point *emptied = from;
		from = to;
		to = emptied;
	}
	return from;
}

kernel void transform_columns(PARAMS, PASS_PARAMS, uint block, TARGET(dst)) {
	VIEW(Item, dst);
	Point points[POINTS], spare[POINTS], roots[POINTS / COLUMNS];
	for (uint k = 0; k < length; k += COLUMNS) roots[k / COLUMNS] = root((int)k + LANE_NUMBERS, length);

	for (uint first = BLOCK_START, end = min(first + block, n / length); first < end; first += COLUMNS) {
		// Spare lanes repeat the last column.
		uint from[COLUMNS], to[COLUMNS];
		int phases[COLUMNS];
		for (uint lane = 0; lane < COLUMNS; lane++) {
			uint column = min(first + lane, end - 1);
			from[lane] = column_start(column, length, gap);
			to[lane] = column_start(column, length, spread);
			phases[lane] = column % spread;
		}

		for (long t = 0; t < length; t++) {
			Item z[COLUMNS];
#pragma unroll
			for (int lane = 0; lane < COLUMNS; lane++) fetch(from[lane] + t * gap, &z[lane]);
			float16 parts = (float16)(z[0], z[1], z[2], z[3], z[4], z[5], z[6], z[7]);
			points[t] = (Point){parts.even, parts.odd * sign};
		}
		for (int t = 1; spread > 1 && t < length; t++) points[t] = times(points[t], root(vload8(0, phases) * t, spread * length));

		const Point *result = transform(points, spare, roots, length);
		for (long t = 0; t < length; t++) {
			Real re = result[t].re * scale.x, im = result[t].im * scale.y;
#pragma unroll
			for (int lane = 0; lane < COLUMNS; lane++) dst[to[lane] + t * spread] = (float2)(((float *)&re)[lane], ((float *)&im)[lane]);
		}
	}
}
