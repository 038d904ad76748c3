// Top on a CPU. The first k elements lie in the k blocks whose own first elements come first.
// So one pass at the speed of a Reduce leaves only those blocks to look at.
#include "entries.cl"

kernel void rank_blocks(PARAMS, uint block, TARGET(ranks)) {
	VIEW(Entry, ranks);
	Rank least = LAST_RANK;
	uint present = 0;
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		Entry entry = entry_at(ARGS, i);
		least = entry.rank < least ? entry.rank : least;
		present |= entry.position != NOWHERE;
	}
	ranks[BLOCK_ID] = (Entry){least, present ? BLOCK_ID : NOWHERE};
}

// The best k entries so far are a heap with the last of them on top. replace_top drops that one for another.
INLINE void replace_top(global Entry *heap, uint k, Entry entry) {
	uint at = 0;
	for (uint child; (child = 2 * at + 1) < k; at = child) {
		if (child + 1 < k && precedes(heap[child], heap[child + 1])) child++;
		if (!precedes(entry, heap[child])) break;
		heap[at] = heap[child];
	}
	heap[at] = entry;
}

INLINE void clear_heap(global Entry *heap, uint k) {
	for (uint j = 0; j < k; j++) heap[j] = NO_ENTRY;
}

INLINE void offer(global Entry *heap, uint k, Entry entry) {
	if (precedes(entry, heap[0])) replace_top(heap, k, entry);
}

INLINE void sort_heap(global Entry *heap, uint k) {
	for (uint last = k - 1; last > 0; last--) {
		Entry entry = heap[last];
		heap[last] = heap[0];
		replace_top(heap, last, entry);
	}
}

// These two run as one block. See BLOCK_ID for why their loops start from it.
kernel void choose_blocks(uint k, uint count, SOURCE(ranks), TARGET(best)) {
	VIEW(const Entry, ranks);
	VIEW(Entry, best);
	clear_heap(best, k);
	for (uint j = BLOCK_ID; j < count; j++) offer(best, k, ranks[j]);
	sort_heap(best, k);
}

kernel void choose_elements(PARAMS, uint k, uint block, SOURCE(blocks), TARGET(best)) {
	VIEW(const Entry, blocks);
	VIEW(Entry, best);
	clear_heap(best, k);
	for (uint j = BLOCK_ID; j < k && blocks[j].position != NOWHERE; j++) {
		uint start = blocks[j].position * block;
		for (long i = start, end = min(start + block, n); i < end; i++) offer(best, k, entry_at(ARGS, i));
	}
	sort_heap(best, k);
}
