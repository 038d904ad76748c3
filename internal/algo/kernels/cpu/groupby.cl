// GroupBy on a CPU. Each work-item folds a contiguous block into a table of its own, so nothing is atomic.

#ifndef ROUNDS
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
#else
// FOR_KEYS visits every key that the block uses: among all keys or among its elements, whichever are fewer.
#define FOR_KEYS(statement) \
	if (groups <= end - start) { \
		for (key = 0; key < groups; key++) statement \
	} else { \
		for (long i = start; i < end; i++) \
			if (fetch(i, &item, &key) && (ulong)key < groups) statement \
	}

// Floats go to a partial total first, which joins the table once it has so many: see PART.
kernel void group_blocks(PARAMS, OP_PARAMS, uint block, uint groups, uint stride, uint many, TARGET(parts),
	TARGET(counts), TARGET(tables)) {
	VIEW(Item, tables);
	VIEW(Item, parts);
	VIEW(uint, counts);
	global Item *table = tables + BLOCK_ID * stride, *part = parts + BLOCK_ID * stride;
	global uint *room = counts + BLOCK_ID * stride;
	long start = BLOCK_START, end = BLOCK_END;
	Item item;
	Key key;
	if (get_num_groups(0) > 1)
		for (key = 0; key < groups; key++) table[key] = identity;
	FOR_KEYS({ part[key] = identity; room[key] = many; })
	for (long i = start; i < end; i++) {
		if (!fetch(i, &item, &key) || (ulong)key >= groups) continue;
		part[key] = combine(part[key], item);
		if (--room[key] == 0) {
			table[key] = combine(table[key], part[key]);
			part[key] = identity;
			room[key] = many;
		}
	}
	FOR_KEYS({
		if (room[key] < many) table[key] = combine(table[key], part[key]);
		room[key] = many;
	})
}
#endif

kernel void merge_tables(OP_PARAMS, uint count, uint stride, SOURCE(tables), TARGET(dst), EACH) {
	GUARD();
	VIEW(const Item, tables);
	VIEW(Item, dst);
	size_t key = get_global_id(0);
	Item total = dst[key];
	for (size_t j = 0; j < count; j++) total = combine(total, tables[j * stride + key]);
	dst[key] = total;
}
