// Pack on a CPU for records, whose strings are slow to fetch. So the first pass lists the kept positions, and the
// second fetches only those.

kernel void count_blocks(PARAMS, uint block, TARGET(counts), TARGET(listed)) {
	VIEW(uint, counts);
	VIEW(uint, listed);
	Item item;
	uint kept = 0;
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		listed[BLOCK_START + kept] = i;
		kept += fetch(i, &item);
	}
	counts[BLOCK_ID] = kept;
	CHECK_LOOPS();
}

kernel void pack_blocks(PARAMS, uint block, SOURCE(counts), SOURCE(listed), TARGET(dst), TARGET(count)) {
	VIEW(const uint, counts);
	VIEW(const uint, listed);
	VIEW(Item, dst);
	VIEW(uint, count);
	uint place = 0, kept = counts[BLOCK_ID];
	for (uint j = 0; j < BLOCK_ID; j++) place += counts[j];
	if (BLOCK_END == n) *count = place + kept;
	for (uint k = 0; k < kept; k++) {
		Item item;
		long i = listed[BLOCK_START + k];
		fetch(i, &item);
		dst[place + k] = item;
	}
	CHECK_LOOPS();
}
