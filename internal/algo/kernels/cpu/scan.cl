// Scans on a CPU, with a contiguous block for each work-item. The operator need not commute.

kernel void total_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	Item item, total = identity;
	for (long i = BLOCK_START, end = BLOCK_END; i < end;) {
		Item of_part = identity;
		for (long stop = min(i + PART(1), end); i < stop; i++) {
			fetch(i, &item);
			of_part = combine(of_part, item);
		}
		total = combine(total, of_part);
	}
	totals[BLOCK_ID] = total;
}

// Where nothing is rounded, the running total can start from all that came before, which saves a step for each element.
#ifdef ROUNDS
#define FIRST identity
#define WHOLE(running) combine(before, running)
#else
#define FIRST before
#define WHOLE(running) running
#endif

// There are few blocks, so each folds the totals before it, which saves a launch.
kernel void scan_blocks(PARAMS, OP_PARAMS, uint block, int exclusive, TARGET(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	Item item, before = identity;
	for (uint j = 0; j < BLOCK_ID; j++) before = combine(before, totals[j]);
	for (long i = BLOCK_START, end = BLOCK_END; i < end;) {
		Item running = FIRST;
		long stop = min(i + PART(1), end);
		if (exclusive) {
#pragma unroll 4
			for (; i < stop; i++) {
				fetch(i, &item); // first, as dst may be the input
				dst[i] = WHOLE(running);
				running = combine(running, item);
			}
		} else {
#pragma unroll 4
			for (; i < stop; i++) {
				fetch(i, &item);
				running = combine(running, item);
				dst[i] = WHOLE(running);
			}
		}
		before = WHOLE(running);
	}
}
