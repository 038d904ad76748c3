// A scan across the GROUP work-items of a group, for any Value, combine and identity. It keeps their order.

// A few work-items each scan a segment alone, which takes two barriers where a tree takes sixteen.
// The length is odd, so that they use different banks of local memory.
#define SEGMENT (GROUP > 64 ? 17 : 5)

// scan_group returns the values of the earlier work-items combined, and sets *total to those of all.
// Every work-item must call it, with a barrier between one call and the next. Scratch has GROUP elements.
INLINE Value scan_group(OP_PARAMS, local Value *scratch, Value mine, Value *total) {
	scratch[LOCAL_ID] = mine;
	SYNC();
	uint end = min((LOCAL_ID + 1) * SEGMENT, (uint)GROUP);
	for (uint j = LOCAL_ID * SEGMENT + 1; j < end; j++) scratch[j] = combine(scratch[j - 1], scratch[j]);
	SYNC();
	Value earlier = identity, all = identity;
	for (uint start = 0; start < GROUP; start += SEGMENT) {
		if (start <= LOCAL_ID) earlier = all;
		all = combine(all, scratch[min(start + SEGMENT, (uint)GROUP) - 1]);
	}
	if (LOCAL_ID % SEGMENT > 0) earlier = combine(earlier, scratch[LOCAL_ID - 1]);
	*total = all;
	return earlier;
}

INLINE Value total_of_group(OP_PARAMS, local Value *scratch, Value mine) {
	Value total;
	scan_group(OP_ARGS, scratch, mine, &total);
	return total;
}

// A tile is what a group handles at one time: SHARE elements for each work-item. SHARE is odd, again for the banks.
#define TILE (GROUP * SHARE)
