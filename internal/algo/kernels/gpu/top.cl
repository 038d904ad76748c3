// Top on a GPU, for k up to GROUP. The first k elements lie in the k blocks whose own first elements
// come first. So one pass at the speed of a Reduce leaves only those blocks for one group to look at.
#include "entries.cl"

typedef Entry Value;
INLINE Entry combine(Entry a, Entry b) { return precedes(b, a) ? b : a; }
#define OP_PARAMS Entry identity
#define OP_ARGS NO_ENTRY
#include "gpu/group.cl"

GROUP_KERNEL void rank_blocks(PARAMS, uint block, TARGET(ranks)) {
	VIEW(Entry, ranks);
	local Entry scratch[GROUP];
	Entry first = NO_ENTRY;
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP) first = combine(first, entry_at(ARGS, i));
	first = total_of_group(OP_ARGS, scratch, first);
	if (first.position != NOWHERE) first.position = get_group_id(0);
	if (LOCAL_ID == 0) ranks[get_group_id(0)] = first;
}

// Leaders are the best k entries so far, in order, and room for a row of entries that challenge them.
typedef struct { Entry best[GROUP], challengers[GROUP]; uint challenges; } Leaders;

INLINE void clear_leaders(local Leaders *l) {
	l->best[LOCAL_ID] = NO_ENTRY;
	if (LOCAL_ID == 0) l->challenges = 0;
	SYNC();
}

INLINE uint count_preceding(local const Entry *sorted, uint high, Entry entry) {
	uint low = 0;
	while (low < high) {
		uint middle = (low + high) / 2;
		if (precedes(sorted[middle], entry)) low = middle + 1;
		else high = middle;
	}
	return low;
}

// offer_row takes an entry from each work-item. An entry's new place is the number of those that precede it.
INLINE void offer_row(local Leaders *l, uint k, Entry entry) {
	Entry leader = l->best[LOCAL_ID];
	uint leader_place = LOCAL_ID, entry_place = k;
	if (precedes(entry, l->best[k - 1])) {
		l->challengers[atomic_inc(&l->challenges)] = entry;
		entry_place = count_preceding(l->best, k, entry);
	}
	SYNC();
	for (uint j = 0; j < l->challenges; j++) {
		leader_place += precedes(l->challengers[j], leader);
		entry_place += precedes(l->challengers[j], entry);
	}
	SYNC();
	if (leader_place < k) l->best[leader_place] = leader;
	if (entry_place < k) l->best[entry_place] = entry;
	if (LOCAL_ID == 0) l->challenges = 0;
	SYNC();
}

// Rows are visited out of order, or rising keys would make challengers of them all.
// The steps are a power of two, and an odd stride visits each row below that once.
INLINE uint steps_for(uint count) { return 1u << (32 - clz((count - 1) / GROUP)); }
INLINE uint index_at(uint step, uint steps) { return (step * (mul_hi(steps, 0x9e3779b9) | 1) & (steps - 1)) * GROUP + LOCAL_ID; }

GROUP_KERNEL void choose_blocks(uint k, uint count, SOURCE(ranks), TARGET(best)) {
	VIEW(const Entry, ranks);
	VIEW(Entry, best);
	local Leaders leaders;
	clear_leaders(&leaders);
	for (uint step = 0, steps = steps_for(count); step < steps; step++) {
		uint j = index_at(step, steps);
		Entry entry = NO_ENTRY;
		if (j < count) entry = ranks[j];
		offer_row(&leaders, k, entry);
	}
	if (LOCAL_ID < k) best[LOCAL_ID] = leaders.best[LOCAL_ID];
}

GROUP_KERNEL void choose_elements(PARAMS, uint k, uint block, SOURCE(blocks), TARGET(best)) {
	VIEW(const Entry, blocks);
	VIEW(Entry, best);
	local Leaders leaders;
	clear_leaders(&leaders);
	for (uint step = 0, steps = steps_for(k * block); step < steps; step++) {
		uint j = index_at(step, steps), chosen = j / block < k ? blocks[j / block].position : NOWHERE;
		uint i = chosen * block + j % block;
		Entry entry = NO_ENTRY;
		if (chosen != NOWHERE && i < n) entry = entry_at(ARGS, i);
		offer_row(&leaders, k, entry);
	}
	if (LOCAL_ID < k) best[LOCAL_ID] = leaders.best[LOCAL_ID];
}
