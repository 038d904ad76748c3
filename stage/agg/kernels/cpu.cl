// On a CPU each work-item folds a block of records into partial entries, which it finds by a table that stays in its cache.
// That starts afresh when it is a quarter full, and gives up a search that gets long. So a block may have several partials with the same keys.

#define FOR_PARTIALS(i) for (uint i = BLOCK_START, end = i + blocks[BLOCK_ID].partials; i < end; i++)

#define PROBES 8
#define PANE_STEP 40503 // 2^16 over the golden ratio

// The records are taken a run at a time, in a few short loops, which the compiler can vectorise or the processor can overlap.
#define RUN 128
#define FOR_RUN(k) for (long k = 0; k < length; k++)

// accept_all does what judge would for a run in which it rejects nothing, if that is plain to see.
INLINE bool accept_all(Block *b, const ulong *times, long length, ulong now, ulong horizon) {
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
	b->first = b->first ? b->first : min(times[0], now);
	b->last = min(times[length - 1], now);
	b->clock = reached;
	b->least = min(b->least, earliest / HOP);
#endif
	return true;
}

kernel void fold_blocks(PARAMS, OP_PARAMS, uint block, uint slots, ulong secret0, ulong secret1, ulong now, ulong horizon,
                        TARGET(blocks), TARGET(tables), TARGET(verdicts), TARGET(partials)) {
	VIEW(Block, blocks);
	VIEW(ushort, tables);
	VIEW(uchar, verdicts);
	VIEW(Entry, partials);
	global ushort *table = tables + BLOCK_ID * slots; // 1 + the index of a partial among the recent
	global Entry *first = partials + BLOCK_START, *recent = first;
	Block b = NEW_BLOCK(blocks[BLOCK_ID].open);
	uint made = slots;

	for (long start = BLOCK_START, end = BLOCK_END; start < end; start += RUN) {
		if (made >= slots / 4) {
			for (uint slot = 0; slot < slots; slot++) table[slot] = 0;
			recent = first + b.partials;
			made = 0;
		}
		long length = min(end - start, (long)RUN);
		ulong times[RUN], keys[KEY_WORDS][RUN];
		uint hashes[RUN];
#define DECLARE(s) uint4 s[RUN];
		EACH_TAIL(DECLARE)
		FOR_RUN(k) {
			long i = start + k;
			FETCH(i);
			Entry record = entry_of(0, blocks);
			times[k] = TIME_OF_RECORD;
			hashes[k] = hash_of(true, TEXTS, &record, SECRETS) >> 48;
#pragma unroll
			for (int word = 1; word < KEY_WORDS; word++) keys[word][k] = record.key[word];
#define SAVE(s) s[k] = (uint4)(record.s[0], record.s[1], record.s[2], 0);
			EACH_TAIL(SAVE)
		}

		bool all_accepted = accept_all(&b, times, length, now, horizon);
		FOR_RUN(k) verdicts[start + k] = ACCEPTED;
		if (!all_accepted) FOR_RUN(k) verdicts[start + k] = judge(&b, times[k], now, horizon);

		global Entry *groups[RUN]; // for the records that are yet to be folded
		FOR_RUN(k) {
			long i = start + k;
			groups[k] = 0;
			if (RARELY(verdicts[i] != ACCEPTED)) continue;
			FETCH(i); // of which the compiler leaves only what each loop uses
			Entry record = entry_of(HOP == ULONG_MAX ? 0 : times[k] / HOP, blocks);
#pragma unroll
			for (int word = 1; word < KEY_WORDS; word++) record.key[word] = keys[word][k];
#define RESTORE(s) record.s[0] = s[k].x, record.s[1] = s[k].y, record.s[2] = s[k].z;
			EACH_TAIL(RESTORE)

			uint slot = (hashes[k] + (uint)record.key[0] * PANE_STEP) & (slots - 1);
#define IS_FOUND (table[slot] && same_keys(TEXTS, 0, recent + table[slot] - 1, &record))
			bool found = IS_FOUND;
#pragma nounroll
			for (uint probe = 1; RARELY(!found) && table[slot] && probe < PROBES; probe++) {
				slot = (slot + 1) & (slots - 1);
				found = IS_FOUND;
			}
			if (RARELY(!found)) {
				first[b.partials++] = record;
				table[slot] = ++made;
			} else {
				groups[k] = recent + table[slot] - 1;
			}
		}

		FOR_RUN(k) {
			long i = start + k;
			if (RARELY(!groups[k])) continue;
			FETCH(i);
			join(groups[k]->totals, entry_of(0, blocks).totals);
		}
	}
	for (uint k = 0; k < b.partials; k++) {
		Entry partial = first[k];
		first[k].hash = hash_of(false, TEXTS, &partial, SECRETS);
		b.text += text_words(first + k);
	}
	blocks[BLOCK_ID] = b;
}
