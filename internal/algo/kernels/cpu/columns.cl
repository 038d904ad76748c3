// ReduceColumns on a CPU. Each work-item takes a band of rows and a strip of columns, whose totals stay in the nearest cache.
// Narrow rows are read several at a time, as one of span items, so that the inner loop is long.

kernel void fold_columns(PARAMS, OP_PARAMS, uint width, uint span, uint band, uint strips, TARGET(totals)) {
	VIEW(Item, totals);
	long band_id = BLOCK_ID / strips, left = BLOCK_ID % strips * STRIP, count = min(span - left, (long)STRIP);
	long start = band_id * band * span, end = min(start + (long)band * span, (long)n);
	Item item, strip[STRIP];
	for (long j = 0; j < count; j++) strip[j] = identity;
	for (long i = start + left; i < end; i += span) {
		for (long j = 0, stop = min(count, end - i); j < stop; j++)
			if (fetch(i + j, &item)) strip[j] = combine(strip[j], item);
	}
	// Halving keeps the digits of floats.
	for (long rows = span / width; rows > 1; rows -= rows / 2) {
		long moved = rows / 2 * width, kept = rows * width - moved;
		for (long j = 0; j < moved; j++) strip[j] = combine(strip[j], strip[kept + j]);
	}
	for (long j = 0; j < min(count, (long)width); j++) totals[band_id * width + left + j] = strip[j];
}
