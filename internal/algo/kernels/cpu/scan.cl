// Scans on a CPU, with a contiguous block for each work-item. The operator need not commute.

kernel void total_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	Item item, total = identity;
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		fetch(i, &item);
		total = combine(total, item);
	}
	totals[BLOCK_ID] = total;
}

// There are few blocks, so each folds the totals before it, which saves a launch.
kernel void scan_blocks(PARAMS, OP_PARAMS, uint block, int exclusive, TARGET(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	Item item, total = identity;
	for (uint j = 0; j < BLOCK_ID; j++) total = combine(total, totals[j]);
	long i = BLOCK_START, end = BLOCK_END;
	if (exclusive) {
#pragma unroll 4
		for (; i < end; i++) {
			fetch(i, &item); // first, as dst may be the input
			dst[i] = total;
			total = combine(total, item);
		}
	} else {
#pragma unroll 4
		for (; i < end; i++) {
			fetch(i, &item);
			dst[i] = total = combine(total, item);
		}
	}
}
