// ReduceSegments on a GPU. A group takes its steps a tile at a time, and each work-item walks SHARE of them in local memory.
#include "gpu/group.cl"
#include "segments.cl"

// join_tails adds to each work-item's tail those of the earlier ones that end in the same segment. It leaves the results in tails.
INLINE void join_tails(OP_PARAMS, local Item *tails, local uint *segments, Item tail, uint segment) {
	segments[LOCAL_ID] = segment;
	tails[LOCAL_ID] = tail;
	SYNC();
	for (uint step = 1; step < GROUP; step *= 2) {
		if (LOCAL_ID >= step && segments[LOCAL_ID - step] == segment) tail = combine(tails[LOCAL_ID - step], tail);
		SYNC();
		tails[LOCAL_ID] = tail;
		SYNC();
	}
}

GROUP_KERNEL void fold_segments(PARAMS, OP_PARAMS, uint count, SOURCE(ends), TARGET(stretches), TARGET(heads), TARGET(tails), TARGET(dst)) {
	VIEW(const uint, ends);
	VIEW(Stretch, stretches);
	VIEW(Item, heads);
	VIEW(Item, tails);
	VIEW(Item, dst);
	local Item items[TILE], own_tails[GROUP];
	local uint closings[TILE], own_segments[GROUP];
	Stretch s = own_stretch(ends, count, n);
	uint open = s.first; // the segments of a tile are counted from this one
	Item carried = identity;
	for (long start = s.start; start < s.end; start += TILE) {
		uint size = min(s.end - start, (long)TILE), closable = min(s.last - open, size);
		uint from = start - open, end = min(from + size, s.end - s.last);
		Item item;
		FOR_SHARE(from + LOCAL_ID, end, GROUP, items[i - from] = fetch(i, &item) ? item : identity)
		FOR_SHARE(LOCAL_ID, closable, GROUP, closings[i] = min(ends[open + i], n) - from + i)
		SYNC();

		uint step = LOCAL_ID * SHARE, first = 0;
		for (uint left = closable; left > 0; left /= 2) {
			uint middle = first + (left - 1) / 2;
			if (closings[middle] < step) first = middle + 1;
		}
		uint segment = first;
		Item head = identity, total = LOCAL_ID == 0 ? carried : identity;
		for (uint stop = min(step + SHARE, size); step < stop; step++) {
			if (segment == closable || closings[segment] != step) {
				total = combine(total, items[step - segment]);
				continue;
			}
			if (segment == first) head = total;
			else dst[open + segment] = total;
			total = identity;
			segment++;
		}

		join_tails(OP_ARGS, own_tails, own_segments, total, segment);
		if (LOCAL_ID > 0) head = combine(own_tails[LOCAL_ID - 1], head);
		if (segment > first && open + first == s.first) heads[BLOCK_ID] = head;
		else if (segment > first) dst[open + first] = head;
		carried = own_tails[GROUP - 1];
		open += own_segments[GROUP - 1];
	}
	if (LOCAL_ID == 0) {
		stretches[BLOCK_ID] = s;
		tails[BLOCK_ID] = carried;
	}
}
