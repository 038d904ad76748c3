// For Quantiles, a second table counts the records of each pair of an entry and a bucket.

typedef struct { uint entry, bucket, low, high; } Pair; // entry is as Slot.owner, and bucket is never 0

// add_pair claims a place one word at a time. Whoever sets the first goes on to try the second, so nobody has to wait.
INLINE void add_pair(global Pair *pairs, uint pair_count, ulong2 secrets, global Counts *counts, Pair more) {
	uint slot = slot_of(mix(false, 0, upsample(more.entry, more.bucket), secrets), pair_count);
	for (;; slot = next_slot(slot, pair_count)) {
		uint entry = atomic_cmpxchg(&pairs[slot].entry, 0, more.entry);
		if (entry && entry != more.entry) continue;
		uint bucket = atomic_cmpxchg(&pairs[slot].bucket, 0, more.bucket);
		if (!bucket) atomic_inc(&counts->pairs);
		if (!bucket || bucket == more.bucket) break;
	}
	more.high += atomic_add(&pairs[slot].low, more.low) + more.low < more.low;
	if (more.high) atomic_add(&pairs[slot].high, more.high);
}

// count_pairs follows admit, so every record finds its entry.
kernel void count_pairs(PARAMS, uint length, uint stretch, uint slot_count, uint pair_count, ulong secret0, ulong secret1, SOURCE(verdicts),
                        SOURCE(entries), SOURCE(text), SOURCE(slots), TARGET(pairs), TARGET(counts), EACH) {
	GUARD();
	VIEW(const uchar, verdicts);
	VIEW(const Entry, entries);
	VIEW(const ulong, text);
	VIEW(const Slot, slots);
	VIEW(Pair, pairs);
	VIEW(Counts, counts);
	FOR_STRETCH(i) {
		if (verdicts[i] != ACCEPTED) continue;
		FETCH(i);
		Entry record = entry_of(TIME_OF_RECORD / HOP, slots);
		uint slot = slot_of(hash_of(false, TEXTS, &record, SECRETS), slot_count);
		while (slots[slot].owner && !same_keys(TEXTS, text, entries + slots[slot].owner - 1, &record)) slot = next_slot(slot, slot_count);
#define COUNT(sketch, counted, bucket) \
	if (counted) add_pair(pairs, pair_count, SECRETS, counts, (Pair){slots[slot].owner, sketch << SKETCH_SHIFT | bucket, 1, 0});
		EACH_SKETCH(COUNT)
	}
	CHECK_LOOPS();
}

kernel void measure_pairs(uint length, uint stretch, ulong from, ulong to, SOURCE(entries), SOURCE(pairs), TARGET(counts), EACH) {
	GUARD();
	VIEW(const Entry, entries);
	VIEW(const Pair, pairs);
	VIEW(Counts, counts);
	uint wanted = 0;
	FOR_STRETCH(i) wanted += pairs[i].entry && IS_WANTED(entries + pairs[i].entry - 1);
	if (wanted) atomic_add(&counts->pairs, wanted);
}

kernel void move_pairs(uint length, uint stretch, uint pair_count, ulong secret0, ulong secret1, SOURCE(moved), SOURCE(old),
                       TARGET(pairs), TARGET(counts), EACH) {
	GUARD();
	VIEW(const uint, moved);
	VIEW(const Pair, old);
	VIEW(Pair, pairs);
	VIEW(Counts, counts);
	FOR_STRETCH(i) {
		Pair pair = old[i];
		pair.entry = pair.entry ? moved[pair.entry - 1] : 0;
		if (pair.entry) add_pair(pairs, pair_count, SECRETS, counts, pair);
	}
}
