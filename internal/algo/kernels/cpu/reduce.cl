// Reduce on a CPU. Each work-item folds a contiguous block, and then one folds their totals.

// A compiler may not reorder floats or an operator that it does not know. So elements are folded
// in LANES independent totals, which it can keep in vector registers.
INLINE Item fold(PARAMS, OP_PARAMS, long i, long end) {
	Item item, total = identity;
#if LANES > 1
	Item lanes[LANES];
	for (int lane = 0; lane < LANES; lane++) lanes[lane] = identity;
	for (; i + LANES <= end; i += LANES) {
		for (int lane = 0; lane < LANES; lane++)
			if (fetch(i + lane, &item)) lanes[lane] = combine(lanes[lane], item);
	}
	for (int lane = 0; lane < LANES; lane++) total = combine(total, lanes[lane]);
#endif
	for (; i < end; i++)
		if (fetch(i, &item)) total = combine(total, item);
	return total;
}

kernel void reduce_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	Item total = identity;
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i += PART(LANES))
		total = combine(total, fold(ARGS, OP_ARGS, i, min(i + PART(LANES), end)));
	totals[BLOCK_ID] = total;
}

// This runs as one block. See BLOCK_ID for why its loop starts from it.
kernel void reduce_totals(OP_PARAMS, uint count, SOURCE(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	Item total = identity;
	for (uint j = BLOCK_ID; j < count; j++) total = combine(total, totals[j]);
	*dst = total;
}
