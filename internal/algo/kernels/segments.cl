// ReduceSegments on every device. Think of one walk that takes a step for each element, and one for each segment that it closes.
// The blocks divide those steps evenly, so long, short and empty segments all cost alike. The ends do not fall.
//
// A block stores the segments that lie within it. The first that it closes may have begun earlier: that part is its head.
// The part of the segment that it leaves open is its tail. A second launch joins each head with the tails before it.

// A Stretch is a block's steps, and the segments that are open at its two ends.
typedef struct { uint start, end, first, last; } Stretch;

// closed_before returns how many segments the walk closes before a step.
INLINE uint closed_before(global const uint *ends, uint count, uint n, uint step) {
	uint low = 0;
	for (uint left = count; left > 0; left /= 2) {
		uint middle = low + (left - 1) / 2;
		if (min(ends[middle], n) + middle < step) low = middle + 1;
	}
	return low;
}

INLINE Stretch own_stretch(global const uint *ends, uint count, uint n) {
	ulong steps = min(ends[count - 1], n) + count; // no code runs for elements after the last segment
	uint start = steps * BLOCK_ID / get_num_groups(0), end = steps * (BLOCK_ID + 1) / get_num_groups(0);
	return (Stretch){start, end, closed_before(ends, count, n, start), closed_before(ends, count, n, end)};
}

GROUP_KERNEL void join_segments(OP_PARAMS, SOURCE(stretches), SOURCE(heads), SOURCE(tails), TARGET(dst)) {
	VIEW(const Stretch, stretches);
	VIEW(const Item, heads);
	VIEW(const Item, tails);
	VIEW(Item, dst);
	uint first = stretches[BLOCK_ID].first;
	bool has_head = first < stretches[BLOCK_ID].last;
	Item total = identity;
	for (int b = (int)BLOCK_ID - 1 - (int)LOCAL_ID; has_head && b >= 0 && stretches[b].last == first; b -= GROUP)
		total = combine(total, tails[b]);
#ifdef ON_GPU
	local Item scratch[GROUP];
	total = total_of_group(OP_ARGS, scratch, total);
#endif
	if (has_head && LOCAL_ID == 0) dst[first] = combine(total, heads[BLOCK_ID]);
}
