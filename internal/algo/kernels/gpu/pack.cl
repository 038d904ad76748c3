// Pack on a GPU. Each group takes a block, a tile at a time, and both its reads and its writes are coalesced.
typedef uint Value;
#include "gpu/counting.cl"

GROUP_KERNEL void count_blocks(PARAMS, uint block, TARGET(counts)) {
	VIEW(uint, counts);
	local uint scratch[GROUP];
	Item item;
	uint kept = 0;
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP) kept += fetch(i, &item);
	kept = total_of_group(OP_ARGS, scratch, kept);
	if (LOCAL_ID == 0) counts[get_group_id(0)] = kept;
	CHECK_LOOPS();
}

GROUP_KERNEL void pack_blocks(PARAMS, uint block, SOURCE(counts), TARGET(dst), TARGET(count)) {
	VIEW(const uint, counts);
	VIEW(Item, dst);
	VIEW(uint, count);
	local uint places[TILE], scratch[GROUP];
	uint before_tile = 0;
	for (uint j = LOCAL_ID; j < get_group_id(0); j += GROUP) before_tile += counts[j];
	before_tile = total_of_group(OP_ARGS, scratch, before_tile);
	if (LOCAL_ID == 0 && BLOCK_END == n) *count = before_tile + counts[get_group_id(0)];

	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		Item items[SHARE];
		uint kept = 0; // a bit for each of them
		for (uint j = 0; j < SHARE; j++) {
			uint slot = j * GROUP + LOCAL_ID;
			places[slot] = start + slot < end && fetch(start + slot, &items[j]);
			kept |= places[slot] << j;
		}
		SYNC();

		// Turn the flags into places, with a contiguous share for each work-item.
		local uint *share = places + LOCAL_ID * SHARE;
		uint of_tile, of_share = 0;
		for (uint j = 0; j < SHARE; j++) of_share += share[j];
		uint place = before_tile + scan_group(OP_ARGS, scratch, of_share, &of_tile);
		for (uint j = 0; j < SHARE; j++) {
			uint flag = share[j];
			share[j] = place, place += flag;
		}
		before_tile += of_tile;
		SYNC();

		for (uint j = 0; j < SHARE; j++) {
			uint place = places[j * GROUP + LOCAL_ID]; // which is anything once llvmpipe has cut loops short
			if (kept >> j & 1 && place < n) dst[place] = items[j];
		}
	}
	CHECK_LOOPS();
}

#include "moveback.cl"
