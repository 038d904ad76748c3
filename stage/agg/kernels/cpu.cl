// On a CPU each core has a work-item, which takes blocks of records until none is left. It folds them into partial entries, which
// it finds by a table that stays in its cache. That starts afresh when it is a quarter full, and gives up a search that gets long.
// So there may be several partials with the same keys. Each lies among those of the block that made it, from that block's start.

#define FOR_PARTIALS(i) for (uint i = BLOCK_START, end = i + blocks[BLOCK_ID].partials; i < end; i++)

#ifdef __x86_64__
#define PREFETCH(p) __builtin_prefetch((const void *)(size_t)(p)) // PoCL's prefetch does nothing
#else
#define PREFETCH(p)
#endif

#define PROBES 8
#define PANE_STEP 11381 // its first multiples are far from those of the step that the hash has for consecutive keys

// The records are taken a run at a time, in a few short loops, which the compiler can vectorise or the processor can overlap.
#define RUN 128
#define FOR_RUN(k) for (long k = 0; k < length; k++)

// accept_all does what judge would for a run in which it rejects nothing, if that is plain to see. It then gives its first and last pane.
INLINE bool accept_all(Block *b, const ulong *times, long length, ulong now, ulong horizon, ulong2 *panes) {
#ifdef TIME
	long least = times[0] ^ SIGN, greatest = least, clock = min(b->last, times[0]) ^ SIGN; // vectors compare longs sooner than ulongs
	for (long k = 1; k < length; k++) {
		long time = times[k] ^ SIGN, before = times[k - 1] ^ SIGN, both = time < before ? time : before;
		least = time < least ? time : least;
		greatest = time > greatest ? time : greatest;
		clock = both > clock ? both : clock;
	}
	ulong earliest = least ^ SIGN, reached = max(b->clock, min(clock ^ SIGN, now));
	if (earliest == 0 || (greatest ^ SIGN) > horizon || is_late(b, reached, earliest)) return false;
	if (were_closed(earliest / HOP, (greatest ^ SIGN) / HOP)) return false;
	b->first = b->first ? b->first : min(times[0], now);
	b->last = min(times[length - 1], now);
	b->clock = reached;
	*panes = (ulong2)(earliest / HOP, (greatest ^ SIGN) / HOP);
	b->least = min(b->least, panes->x);
#else
	*panes = 0;
#endif
	return true;
}

// fold_run adds to the partials of the block that starts at the given record. The table has 1 + the index of a partial, or 0.
INLINE void fold_run(PARAMS, OP_PARAMS, uint first, long start, long length, uint slots, ulong2 secrets, ulong now, ulong horizon,
                     Block *b, global uint *table, global uchar *verdicts, global Entry *partials) {
	ulong times[RUN], keys[KEY_WORDS][RUN];
	uint places[RUN], guesses[RUN]; // in the table, and what is there
#define DECLARE(s) uint4 s[RUN];
	EACH_TAIL(DECLARE)
	FOR_RUN(k) {
		long i = start + k;
		FETCH(i);
		Entry record = entry_of(0, table);
		times[k] = TIME_OF_RECORD;
		places[k] = hash_of(true, TEXTS, &record, secrets) >> 48;
#pragma unroll
		for (int word = 1; word < KEY_WORDS; word++) keys[word][k] = record.key[word];
#define SAVE(s) s[k] = (uint4)(record.s[0], record.s[1], record.s[2], 0);
		EACH_TAIL(SAVE)
	}

	ulong2 panes = (ulong2)(0, ULONG_MAX);
	bool all_accepted = accept_all(b, times, length, now, horizon, &panes);
	FOR_RUN(k) verdicts[start + k] = ACCEPTED;
	if (!all_accepted) FOR_RUN(k) verdicts[start + k] = judge(b, times[k], now, horizon);
	if (panes.x == panes.y) FOR_RUN(k) keys[0][k] = panes.x;
	else FOR_RUN(k) keys[0][k] = times[k] / HOP;

#pragma unroll 4
	FOR_RUN(k) {
		places[k] = (places[k] + (uint)keys[0][k] * PANE_STEP) & (slots - 1);
		guesses[k] = table[places[k]];
		PREFETCH(partials + guesses[k] - 1);
	}
	if (!all_accepted) FOR_RUN(k) guesses[k] = 0;

	FOR_RUN(k) {
		long i = start + k;
		FETCH(i); // of which the compiler leaves only the values
		Entry record = entry_of(0, table);
#pragma unroll
		for (int word = 0; word < KEY_WORDS; word++) record.key[word] = keys[word][k];
#define RESTORE(s) record.s[0] = s[k].x, record.s[1] = s[k].y, record.s[2] = s[k].z;
		EACH_TAIL(RESTORE)
#define HAS_ITS_KEYS(number) same_keys(TEXTS, 0, partials + number - 1, &record)
		ulong number = guesses[k];
		if (RARELY(!number) || RARELY(!HAS_ITS_KEYS(number))) {
			if (verdicts[i] != ACCEPTED) continue;
			uint slot = places[k], probes = 0;
#pragma nounroll
			while (table[slot] && probes < PROBES && !HAS_ITS_KEYS(table[slot])) {
				slot = (slot + 1) & (slots - 1);
				probes++;
			}
			number = table[slot];
			if (!number || probes == PROBES) {
				partials[first + b->partials] = record;
				b->partials++;
				table[slot] = first + b->partials;
				continue;
			}
		}
		join_record((partials + number - 1)->totals, record.totals);
	}
}

kernel void fold_blocks(PARAMS, OP_PARAMS, uint block, uint slots, ulong secret0, ulong secret1, ulong now, ulong horizon,
                        TARGET(blocks), TARGET(taken), TARGET(tables), TARGET(verdicts), TARGET(partials), EACH) {
	GUARD();
	VIEW(Block, blocks);
	VIEW(uint, taken);
	VIEW(uint, tables);
	VIEW(uchar, verdicts);
	VIEW(Entry, partials);
	global uint *table = tables + BLOCK_ID * slots;
	uint made = slots, latest = 0; // as Block.previous
	for (uint number; (number = atomic_inc(taken)) * block < n;) {
		if (made >= slots / 4) {
			for (uint slot = 0; slot < slots; slot++) table[slot] = 0;
			made = 0;
		}
		Block b = NEW_BLOCK(blocks[number].open);
		for (long start = number * block, end = min(start + block, (long)n); start < end; start += RUN)
			fold_run(ARGS, OP_ARGS, number * block, start, min(end - start, (long)RUN), slots, SECRETS,
				now, horizon, &b, table, verdicts, partials);
		made += b.partials;
		b.previous = latest;
		blocks[number] = b;
		latest = number + 1;
	}

	// Only now is it known which strings the partials have kept.
	while (latest) {
		global Block *b = blocks + latest - 1;
		global Entry *first = partials + (latest - 1) * block;
		latest = b->previous;
		for (uint k = 0; k < b->partials; k++) {
			Entry partial = first[k];
			first[k].hash = hash_of(false, TEXTS, &partial, SECRETS);
			b->text += text_words(first + k);
		}
	}
}
