// On a CPU each work-item folds a block of records into partial entries, which it finds by a table that stays in its cache.
// When that is a quarter full it starts afresh, so a block may have several partials with the same keys.

#define FOR_PARTIALS(i) for (uint i = BLOCK_START, end = i + blocks[BLOCK_ID].partials; i < end; i++)

kernel void fold_blocks(PARAMS, OP_PARAMS, uint block, uint slots, ulong secret0, ulong secret1, ulong now, ulong horizon,
                        TARGET(blocks), TARGET(tables), TARGET(verdicts), TARGET(partials)) {
	VIEW(Block, blocks);
	VIEW(ushort, tables);
	VIEW(uchar, verdicts);
	VIEW(Entry, partials);
	global ushort *table = tables + BLOCK_ID * slots; // 1 + the index of a partial among the recent
	global Entry *recent = partials + BLOCK_START;
	Block b = NEW_BLOCK(blocks[BLOCK_ID].open);
	uint made = 0;
	for (uint slot = 0; slot < slots; slot++) table[slot] = 0;

	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		FETCH(i);
		ulong time = TIME_OF_RECORD;
		uint verdict = judge(&b, time, now, horizon);
		verdicts[i] = verdict;
		if (verdict != ACCEPTED) continue;
		Entry record = entry_of(time / HOP, blocks);
		uint slot = record.hash >> 48 & (slots - 1);
		while (RARELY(table[slot] && !same_keys(TEXTS, 0, recent + table[slot] - 1, &record))) slot = (slot + 1) & (slots - 1);
		if (!RARELY(table[slot] == 0)) {
			global Entry *group = recent + table[slot] - 1;
			group->totals = join(group->totals, record.totals);
			continue;
		}
		recent[made] = record;
		table[slot] = ++made;
		if (made == slots / 4) {
			for (slot = 0; slot < slots; slot++) table[slot] = 0;
			recent += made;
			made = 0;
		}
	}
	b.partials = recent + made - (partials + BLOCK_START);
	for (uint k = 0; k < b.partials; k++) b.text += text_words(partials + BLOCK_START + k);
	blocks[BLOCK_ID] = b;
}
