// On a GPU each record has a work-item, and becomes a partial entry. One that is rejected, or folded into another, has a count of 0.

#define FOR_PARTIALS(i) for (uint i = get_global_id(0), end = i + 1; i < end; i++)

kernel void make_partials(PARAMS, ulong secret0, ulong secret1, SOURCE(blocks), TARGET(notes), TARGET(partials), EACH) {
	GUARD();
	VIEW(const Block, blocks);
	VIEW(ulong2, notes);
	VIEW(Entry, partials);
	long i = get_global_id(0);
	FETCH(i);
	ulong time = TIME_OF_RECORD;
	Entry record = entry_of(time / HOP, blocks);
	record.hash = hash_of(false, TEXTS, &record, SECRETS);
	partials[i] = record;
	notes[i] = (ulong2)(time, text_words(partials + i));
	CHECK_LOOPS();
}

kernel void judge_blocks(uint n, uint block, ulong now, ulong horizon, SOURCE(notes), TARGET(blocks),
	TARGET(verdicts), TARGET(partials), EACH) {
	GUARD();
	VIEW(const ulong2, notes);
	VIEW(Block, blocks);
	VIEW(uchar, verdicts);
	VIEW(Entry, partials);
	uint start = get_global_id(0) * block;
	Block b = NEW_BLOCK(blocks[get_global_id(0)].open);
	for (uint i = start; i < min(start + block, n); i++) {
		verdicts[i] = judge(&b, notes[i].x, now, horizon);
		if (verdicts[i] != ACCEPTED) partials[i].totals.count = 0;
		b.partials++;
		b.text += notes[i].y;
	}
	blocks[get_global_id(0)] = b;
}
