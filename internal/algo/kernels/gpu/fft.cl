// A pass of the FFT on a GPU. Each group transforms a few columns in local memory, where their points are interleaved.
typedef float Real;
typedef int Whole;
#define TO_REAL convert_float
#define TO_WHOLE convert_int
#define FAST local
#include "fft.cl"

INLINE void stage(local Point *to, local const Point *from, uint size, uint left, uint spread, int radix) {
	uint gap = size / radix;
	for (uint j = LOCAL_ID; j < gap; j += GROUP) {
		uint turn = j / spread;
		Point twiddles[MAX_RADIX];
		twiddles[1] = root(turn, left);
		FOR_POINTS(k, 2, radix) twiddles[k] = times(twiddles[k / 2], twiddles[k - k / 2]);
		butterfly(to + j + turn * spread * (radix - 1), spread, from + j, gap, twiddles, radix);
	}
}

// locate returns a column of the group, and a point in it, such that neighbouring work-items have neighbours in memory.
INLINE uint2 locate(uint j, uint columns, uint length, uint apart) {
	return apart == 1 ? (uint2)(j / length, j % length) : (uint2)(j % columns, j / columns);
}

GROUP_KERNEL void transform_columns(PARAMS, PASS_PARAMS, uint block, TARGET(dst)) {
	VIEW(Item, dst);
	local Point points[2 * POINTS];
	uint first = BLOCK_START, columns = min(block, n / length - first), size = columns * length;
	for (uint j = LOCAL_ID; j < size; j += GROUP) {
		uint2 at = locate(j, columns, length, gap);
		Item z;
		fetch(column_start(first + at.x, length, gap) + at.y * gap, &z);
		Point point = {z.x, z.y * sign};
		if (spread > 1) point = times(point, root((first + at.x) % spread * at.y, spread * length));
		points[at.y * columns + at.x] = point;
	}
	SYNC();

	uint from = 0; // the half of points that is read
	for (uint left = length, done = columns, radix; left > 1; left /= radix, done *= radix) {
#define STAGE(radix) stage(points + POINTS - from, points + from, size, left, done, radix)
		NEXT_STAGE(left, radix, STAGE);
		from = POINTS - from;
		SYNC();
	}

	// Where dst is the input, gap equals spread, so a work-item stores the places that it loaded.
	for (uint j = LOCAL_ID; j < size; j += GROUP) {
		uint2 at = locate(j, columns, length, spread);
		Point point = points[from + at.y * columns + at.x];
		dst[column_start(first + at.x, length, spread) + at.y * spread] = (float2)(point.re, point.im) * scale;
	}
}
