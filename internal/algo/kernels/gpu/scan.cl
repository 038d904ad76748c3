// Scans on a GPU. Each group takes a block, a tile at a time. No group waits for another, which OpenCL
// does not allow: the totals of the blocks come from a launch of their own. The operator need not commute.
#include "gpu/group.cl"

// load_tile reads with neighbours on neighbouring elements, and returns the total of this work-item's contiguous share.
INLINE Item load_tile(PARAMS, OP_PARAMS, local Item *tile, uint start, uint end) {
	for (uint j = LOCAL_ID; j < TILE; j += GROUP) {
		Item item = identity;
		if (start + j < end) fetch(start + j, &item);
		tile[j] = item;
	}
	SYNC();
	Item total = identity;
	for (uint j = 0; j < SHARE; j++) total = combine(total, tile[LOCAL_ID * SHARE + j]);
	return total;
}

GROUP_KERNEL void total_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	local Item tile[TILE], scratch[GROUP];
	Item total = identity;
	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		Item share = load_tile(ARGS, OP_ARGS, tile, start, end);
		total = combine(total, total_of_group(OP_ARGS, scratch, share));
	}
	if (LOCAL_ID == 0) totals[get_group_id(0)] = total;
}

// There are few blocks, so each group folds the totals before it, which saves a launch.
INLINE Item total_before_block(OP_PARAMS, local Item *scratch, global const Item *totals) {
	uint count = get_group_id(0), share = (count + GROUP - 1) / GROUP;
	Item total = identity;
	for (uint j = LOCAL_ID * share; j < min((LOCAL_ID + 1) * share, count); j++) total = combine(total, totals[j]);
	return total_of_group(OP_ARGS, scratch, total);
}

GROUP_KERNEL void scan_blocks(PARAMS, OP_PARAMS, uint block, int exclusive, TARGET(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	local Item tile[TILE], scratch[GROUP];
	Item before_tile = total_before_block(OP_ARGS, scratch, totals);
	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		Item of_tile, share = load_tile(ARGS, OP_ARGS, tile, start, end);
		Item running = combine(before_tile, scan_group(OP_ARGS, scratch, share, &of_tile));
		for (uint j = 0; j < SHARE; j++) {
			Item next = combine(running, tile[LOCAL_ID * SHARE + j]);
			tile[LOCAL_ID * SHARE + j] = exclusive ? running : next;
			running = next;
		}
		before_tile = combine(before_tile, of_tile);
		SYNC();
		// A work-item stores the places that it loaded, so dst may be the input, and the next load needs no barrier.
		for (uint j = LOCAL_ID; j < TILE; j += GROUP)
			if (start + j < end) dst[start + j] = tile[j];
	}
}
