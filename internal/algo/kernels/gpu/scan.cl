// Scans on a GPU. Each group takes a block, a tile at a time. The operator need not commute.
#include "gpu/totals.cl"
#include "gpu/fold.cl"

// load_tile reads with neighbours on neighbouring elements, and returns the total of this work-item's contiguous share.
INLINE Item load_tile(PARAMS, OP_PARAMS, local Item *tile, uint start, uint end) {
	Item items[SHARE];
	for (uint j = 0; j < SHARE; j++) items[j] = identity;
	FOR_SHARE(start + LOCAL_ID, end, GROUP, fetch(i, &items[j]))
	for (uint j = 0; j < SHARE; j++) tile[j * GROUP + LOCAL_ID] = items[j];
	SYNC();
	Item total = identity;
	for (uint j = 0; j < SHARE; j++) total = combine(total, tile[LOCAL_ID * SHARE + j]);
	return total;
}

GROUP_KERNEL void total_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	local Item scratch[GROUP];
#ifdef COMMUTES
	Item total = total_of_group(OP_ARGS, scratch, fold(ARGS, OP_ARGS, BLOCK_START + LOCAL_ID, BLOCK_END, GROUP));
#else
	local Item tile[TILE];
	Item total = identity;
	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		Item share = load_tile(ARGS, OP_ARGS, tile, start, end);
		total = combine(total, total_of_group(OP_ARGS, scratch, share));
	}
#endif
	if (LOCAL_ID == 0) totals[get_group_id(0)] = total;
}

GROUP_KERNEL void scan_blocks(PARAMS, OP_PARAMS, uint block, int exclusive, int scanned, TARGET(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	local Item tile[TILE], scratch[GROUP];
	Item before_tile = total_before(OP_ARGS, scratch, totals, scanned, get_group_id(0));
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
		FOR_SHARE(start + LOCAL_ID, end, GROUP, dst[i] = tile[j * GROUP + LOCAL_ID])
	}
}
