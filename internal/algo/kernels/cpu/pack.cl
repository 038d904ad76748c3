// Pack on a CPU, with a contiguous block for each work-item.

kernel void count_blocks(PARAMS, uint block, TARGET(counts)) {
	VIEW(uint, counts);
	Item item;
	uint kept = 0;
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) kept += fetch(i, &item);
	counts[BLOCK_ID] = kept;
	CHECK_LOOPS();
}

// A branch on a filter is hard to predict. So every element is stored at the next free place, which
// moves on only if the element is kept. That has to stop where the next block's places begin.
kernel void pack_blocks(PARAMS, uint block, SOURCE(counts), TARGET(dst), TARGET(count)) {
	VIEW(const uint, counts);
	VIEW(Item, dst);
	VIEW(uint, count);
	long place = 0, i = BLOCK_START, end = BLOCK_END;
	for (uint j = 0; j < BLOCK_ID; j++) place += counts[j];
	long limit = place + counts[BLOCK_ID];
	if (end == n) *count = limit;

	for (long safe; (safe = min(limit - place, end - i)) > 0;) {
#pragma unroll 4
		for (long stop = i + safe; i < stop; i++) {
			Item item;
			bool kept = fetch(i, &item);
			dst[place] = item;
			place += kept;
		}
	}
	CHECK_LOOPS();
}

// move_back ends a Pack in place. The rest of dst stays as it is.
kernel void move_back(SOURCE(counts), SOURCE(packed), TARGET(dst)) {
	VIEW(const uint, counts);
	VIEW(const Item, packed);
	VIEW(Item, dst);
	uint start = 0;
	for (uint j = 0; j < BLOCK_ID; j++) start += counts[j];
	for (uint i = start, end = start + counts[BLOCK_ID]; i < end; i++) dst[i] = packed[i];
}
