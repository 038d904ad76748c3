// Pack on a GPU. Each group takes a block, a tile at a time, and both its reads and its writes are coalesced.
#include "gpu/counting.cl"

GROUP_KERNEL void count_blocks(PARAMS, uint block, TARGET(counts)) {
	VIEW(uint, counts);
	local uint scratch[GROUP];
	Item item;
	uint kept = 0, end = BLOCK_END;
	FOR_STRIDE(BLOCK_START + LOCAL_ID, end, GROUP, kept += fetch(i, &item))
	kept = total_of_group(OP_ARGS, scratch, kept);
	if (LOCAL_ID == 0) counts[get_group_id(0)] = kept;
	CHECK_LOOPS();
}

GROUP_KERNEL void pack_blocks(PARAMS, uint block, int scanned, SOURCE(counts), TARGET(dst), TARGET(count)) {
	VIEW(const uint, counts);
	VIEW(Item, dst);
	VIEW(uint, count);
	local uint places[TILE], scratch[GROUP];
	uint before_tile = total_before(OP_ARGS, scratch, counts, scanned, get_group_id(0));
	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		Item items[SHARE];
		uint kept = 0; // a bit for each of them
		FOR_SHARE(start + LOCAL_ID, end, GROUP, kept |= fetch(i, &items[j]) << j)
		for (uint j = 0; j < SHARE; j++) places[j * GROUP + LOCAL_ID] = kept >> j & 1;
		SYNC();

		// Turn the flags into places, with a contiguous share for each work-item.
		local uint *share = places + LOCAL_ID * SHARE;
		uint of_tile, flags = 0;
		for (uint j = 0; j < SHARE; j++) flags |= share[j] << j;
		uint before_share = before_tile + scan_group(OP_ARGS, scratch, popcount(flags), &of_tile);
		for (uint j = 0; j < SHARE; j++) share[j] = before_share + popcount(flags & ((1u << j) - 1));
		before_tile += of_tile;
		SYNC();

		for (uint j = 0; j < SHARE; j++) {
			uint place = places[j * GROUP + LOCAL_ID]; // which is anything once llvmpipe has cut loops short
			if (kept >> j & 1 && place < n) dst[place] = items[j];
		}
	}
	if (LOCAL_ID == 0 && BLOCK_END == n) *count = before_tile;
	CHECK_LOOPS();
}

// move_back ends a Pack in place. The rest of dst stays as it is.
GROUP_KERNEL void move_back(uint block, int scanned, SOURCE(counts), SOURCE(packed), TARGET(dst)) {
	VIEW(const uint, counts);
	VIEW(const Item, packed);
	VIEW(Item, dst);
	local uint scratch[GROUP];
	uint n = total_before(OP_ARGS, scratch, counts, scanned, get_num_groups(0));
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP) dst[i] = packed[i];
}
