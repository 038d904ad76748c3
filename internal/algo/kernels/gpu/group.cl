// A scan across the GROUP work-items of a group, for any Value, combine and identity. It keeps their order.
#include "gpu/tile.cl"

// A few work-items each scan a segment alone, and then one joins the segments. That takes three barriers
// where a tree takes sixteen. The length is odd, so that they use different banks of local memory.
#define SEGMENT (GROUP > 64 ? 17 : 5)

// scan_group returns the values of the earlier work-items combined, and sets *total to those of all.
// Every work-item must call it, with a barrier between one call and the next. Scratch has GROUP elements.
INLINE Value scan_group(OP_PARAMS, local Value *scratch, Value mine, Value *total) {
	scratch[LOCAL_ID] = mine;
	SYNC();
	uint end = min((LOCAL_ID + 1) * SEGMENT, (uint)GROUP);
	for (uint j = LOCAL_ID * SEGMENT + 1; j < end; j++) scratch[j] = combine(scratch[j - 1], scratch[j]);
	SYNC();
	if (LOCAL_ID == 0) {
		for (uint start = SEGMENT; start < GROUP; start += SEGMENT) {
			uint last = min(start + SEGMENT, (uint)GROUP) - 1;
			scratch[last] = combine(scratch[start - 1], scratch[last]);
		}
	}
	SYNC();
	uint start = LOCAL_ID / SEGMENT * SEGMENT;
	Value earlier = identity;
	if (start > 0) earlier = scratch[start - 1];
	if (LOCAL_ID > start) earlier = combine(earlier, scratch[LOCAL_ID - 1]);
	*total = scratch[GROUP - 1];
	return earlier;
}

INLINE Value total_of_group(OP_PARAMS, local Value *scratch, Value mine) {
	Value total;
	scan_group(OP_ARGS, scratch, mine, &total);
	return total;
}
