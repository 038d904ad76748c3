// A compiler may not reorder floats or an operator that it does not know. So fold_in_lanes
// keeps independent totals, which it can hold in vector registers. It leaves fewer than count items.
INLINE Item fold_in_lanes(PARAMS, OP_PARAMS, long *next, long end, int count) {
	Item item, lanes[LANES];
	for (int lane = 0; lane < count; lane++) lanes[lane] = identity;
	for (; *next + count <= end; *next += count) {
		for (int lane = 0; lane < count; lane++)
			if (fetch(*next + lane, &item)) lanes[lane] = combine(lanes[lane], item);
	}
#pragma unroll
	for (int step = count / 2; step > 0; step /= 2) {
		for (int lane = 0; lane < step; lane++) lanes[lane] = combine(lanes[lane], lanes[lane + step]);
	}
	return lanes[0];
}

INLINE Item fold_part(PARAMS, OP_PARAMS, long i, long end) {
	Item item, total = identity;
	if (LANES > 1 && end - i >= LANES) total = fold_in_lanes(ARGS, OP_ARGS, &i, end, LANES);
	if (LANES > 8 && end - i >= LANES / 8) total = combine(total, fold_in_lanes(ARGS, OP_ARGS, &i, end, LANES / 8));
	for (; i < end; i++)
		if (fetch(i, &item)) total = combine(total, item);
	return total;
}

// fold combines the items from start up to end.
INLINE Item fold(PARAMS, OP_PARAMS, long start, long end) {
#ifdef ROUNDS
	Item total = identity;
	for (; start < end; start += PART(LANES)) total = combine(total, fold_part(ARGS, OP_ARGS, start, min(start + PART(LANES), end)));
	return total;
#else
	return fold_part(ARGS, OP_ARGS, start, end);
#endif
}
