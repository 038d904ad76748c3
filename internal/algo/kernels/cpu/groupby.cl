// GroupBy on a CPU. Each work-item folds a contiguous block into a table of its own, so nothing is atomic.

// With one block, its table is dst itself, and is not cleared.
kernel void group_blocks(PARAMS, OP_PARAMS, uint block, uint groups, uint stride, TARGET(tables)) {
	VIEW(Item, tables);
	global Item *table = tables + BLOCK_ID * stride;
	if (get_num_groups(0) > 1)
		for (uint key = 0; key < groups; key++) table[key] = identity;
#pragma unroll 4
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		Item item;
		Key key;
		if (fetch(i, &item, &key) && (ulong)key < groups) table[key] = combine(table[key], item);
	}
}

kernel void merge_tables(OP_PARAMS, uint count, uint stride, SOURCE(tables), TARGET(dst)) {
	VIEW(const Item, tables);
	VIEW(Item, dst);
	size_t key = get_global_id(0);
	Item total = dst[key];
	for (size_t j = 0; j < count; j++) total = combine(total, tables[j * stride + key]);
	dst[key] = total;
}
