// Scatter on a CPU, where atomics would cost far more than the stores. Each work-item owns a block of
// dst's slots, and goes through all the elements in order, so the last one with a key wins.

#define BATCH 256

kernel void fill_slots(PARAMS, uint slots, uint block, TARGET(dst)) {
	VIEW(Item, dst);
	ulong first = BLOCK_START, owned = min(block, slots - BLOCK_START);
	for (long start = 0; start < n; start += BATCH) {
		// Whose an element is cannot be predicted, so this one's are listed without a branch.
		uint mine[BATCH], count = 0;
		Item item;
		Key key;
		for (long i = start, end = min(start + BATCH, (long)n); i < end; i++) {
			mine[count] = i;
			count += fetch(i, &item, &key) && key - first < owned;
		}
		for (uint j = 0; j < count; j++)
			if (fetch(mine[j], &item, &key) && key - first < owned) dst[key] = item;
	}
}
