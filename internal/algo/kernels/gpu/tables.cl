// GroupBy on a GPU, for any operator and few keys. Each group folds a block into a table of its own, a row of GROUP elements at a time.
//
// A work-item owns a key, and keeps its total. The row goes to local memory, and each element sets its bit in a mask
// of its key. The owner then folds the elements of those bits. That order is fixed, so floats give the same bits each time.
#include "gpu/group.cl"

#define WORDS ((GROUP + 31) / 32) // of a mask

// With few keys, each has several owners, which share the words of its mask.
// With more keys than work-items, they are cut into slices, and a group for each slice reads the block.
GROUP_KERNEL void fold_tables(PARAMS, OP_PARAMS, uint block, uint groups, uint owners, uint slices, TARGET(tables)) {
	VIEW(Item, tables);
	local uint masks[WORDS * GROUP];
	local Item row[GROUP];
	uint keys = GROUP / owners, owner = LOCAL_ID / keys;
	uint block_id = (uint)get_group_id(0) / slices, first_key = (uint)get_group_id(0) % slices * keys;
	for (uint word = 0; word < WORDS; word++) masks[word * GROUP + LOCAL_ID] = 0;

	Item total = identity;
	for (uint start = block_id * block, end = min(start + block, n); start < end; start += GROUP) {
		Item item;
		Key key;
		bool in_slice = start + LOCAL_ID < end && fetch(start + LOCAL_ID, &item, &key) && (ulong)key - first_key < keys;
		SYNC();
		if (in_slice) {
			row[LOCAL_ID] = item;
			atomic_or(&masks[LOCAL_ID / 32 * keys + (uint)key - first_key], 1u << LOCAL_ID % 32);
		}
		SYNC();
		Item of_row = identity;
		for (uint word = owner, at = LOCAL_ID; word < WORDS; word += owners, at += GROUP) {
			uint mask = masks[at];
			if (mask != 0) masks[at] = 0;
			for (; mask != 0; mask &= mask - 1) of_row = combine(of_row, row[32 * word + 31 - clz(mask & -mask)]);
		}
		total = combine(total, of_row);
	}

	// All the totals of a key lie side by side.
	size_t key = first_key + LOCAL_ID % keys, blocks = get_num_groups(0) / slices;
	if (key < groups) tables[(key * blocks + block_id) * owners + owner] = total;
}

// merge_tables has a group for each key, which has count totals.
GROUP_KERNEL void merge_tables(OP_PARAMS, uint count, SOURCE(tables), TARGET(dst)) {
	VIEW(const Item, tables);
	VIEW(Item, dst);
	local Item scratch[GROUP];
	size_t key = get_group_id(0);
	Item total = identity;
	FOR_STRIDE(LOCAL_ID, count, GROUP, total = combine(total, tables[key * count + i]))
	total = total_of_group(OP_ARGS, scratch, total);
	if (LOCAL_ID == 0) dst[key] = combine(dst[key], total);
}
