// A stable radix sort on a GPU, from the lowest byte up. In the pass for a byte, the groups count the digits in
// their blocks; scan_totals adds those counts up for each digit; and the groups move their records.
#include "record.cl"
#include "gpu/counting.cl"

#define DIGITS 256
#define DIGIT(record) ((uint)(RANK(record) >> 8 * pass) % DIGITS)

// The first pass sets a bit in varying for each byte in which the ranks differ. Later passes for other bytes do nothing.
// The records go back and forth between two buffers, so an even number of passes is skipped, and they end in the same one.
INLINE uint skipped_passes(uint pass, uint passes, global const uint *varying) {
	if (pass == 0) return 0;
	uint skipped = ~*varying & ((1u << passes) - 2);
	return popcount(skipped) % 2 == 0 ? skipped : skipped & (skipped - 1);
}

// After an odd number of skipped passes, the records are in dst, and go to src.
INLINE bool is_reversed(uint pass, uint skipped) { return popcount(skipped & ((1u << pass) - 1)) % 2 == 1; }

// The counts are stored digit by digit, which is the order of the result.
GROUP_KERNEL void count_digits(uint n, uint block, uint pass, uint passes, TARGET(varying), SOURCE(src), SOURCE(dst), TARGET(counts)) {
	VIEW(uint, varying);
	VIEW(const Record, src);
	VIEW(const Record, dst);
	VIEW(uint, counts);
	local uint count[DIGITS], varying_here;
	uint skipped = skipped_passes(pass, passes, varying), end = skipped >> pass & 1 ? 0 : BLOCK_END;
	global const Record *from = is_reversed(pass, skipped) ? dst : src;
	for (uint d = LOCAL_ID; d < DIGITS; d += GROUP) count[d] = 0;
	if (LOCAL_ID == 0) varying_here = 0;
	SYNC();

	Rank differences = 0, some_rank = end > 0 ? RANK(from[0]) : 0;
	for (uint first = BLOCK_START + LOCAL_ID; first < end; first += TILE) {
		Rank ranks[SHARE]; // no load may pass an atomic, so all come first
		FOR_SHARE(first, end, GROUP, ranks[j] = RANK(from[i]))
		FOR_SHARE(first, end, GROUP, atomic_inc(&count[(ranks[j] >> 8 * pass) % DIGITS]); differences |= ranks[j] ^ some_rank)
	}
	uint bytes = 0;
	for (uint b = 0; b < sizeof(Rank); b++) bytes |= ((differences >> 8 * b) % DIGITS != 0) << b;
	if (pass == 0) atomic_or(&varying_here, bytes);
	SYNC();
	for (uint d = LOCAL_ID; d < DIGITS; d += GROUP) counts[d * get_num_groups(0) + get_group_id(0)] = count[d];
	if (pass == 0 && LOCAL_ID == 0) atomic_or(varying, varying_here);
}

// Each work-item counts the sixteen values of a nibble in eight words: word w has w in its lower half, and w + 8 in its upper.
// The padding keeps both a row and a column of those words in different banks.
#define WORDS 8
#define PADDED(index) (GROUP < 32 ? (index) : (index) + (index) / 32)
#define OWN_WORD(w) ((w) * PADDED(GROUP) + PADDED(LOCAL_ID))

// The records are in registers while they are counted, so the two share their memory.
typedef union {
	Record records[TILE];
	struct { uint words[WORDS * PADDED(GROUP)], scratch[GROUP]; } counts;
} Room;

// scan_words turns each count into the place of the first record that it stands for.
INLINE void scan_words(local Room *room) {
	local uint *share = room->counts.words + PADDED(LOCAL_ID * WORDS);
	uint before[WORDS], sum = 0, total;
	for (uint w = 0; w < WORDS; w++) {
		before[w] = sum;
		sum += share[w];
	}
	uint first = scan_group(OP_ARGS, room->counts.scratch, sum, &total);
	first += total << 16; // the upper halves start after all the lower ones
	for (uint w = 0; w < WORDS; w++) share[w] = first + before[w];
}

// sort_by_nibble is a stable sort of the first size records, by the four bits from shift on.
INLINE void sort_by_nibble(local Room *room, uint size, uint shift) {
	Record mine[SHARE];
	uint nibbles[SHARE], places[SHARE];
	ulong counts = 0; // sixteen of four bits
	for (uint j = 0; j < SHARE; j++) {
		mine[j] = room->records[LOCAL_ID * SHARE + j];
		nibbles[j] = LOCAL_ID * SHARE + j < size ? RANK(mine[j]) >> shift & 15 : 15;
		places[j] = counts >> 4 * nibbles[j] & 15;
		counts += 1UL << 4 * nibbles[j];
	}
	SYNC();
	for (uint w = 0; w < WORDS; w++) room->counts.words[OWN_WORD(w)] = (counts >> 4 * w & 15) | (counts >> 4 * (w + WORDS) & 15) << 16;
	SYNC();
	scan_words(room);
	SYNC();
	for (uint j = 0; j < SHARE; j++) places[j] += room->counts.words[OWN_WORD(nibbles[j] % WORDS)] >> nibbles[j] / WORDS * 16 & 0xffff;
	SYNC();
	for (uint j = 0; j < SHARE; j++) room->records[places[j]] = mine[j];
	SYNC();
}

// find_places sets next[d] to the place of the block's first record with digit d.
INLINE void find_places(local uint *next, local uint *scratch, global const uint *counts) {
	uint blocks = get_num_groups(0), block_id = get_group_id(0), first = LOCAL_ID * (DIGITS / GROUP), end = first + DIGITS / GROUP;
	uint all, sum = 0;
	for (uint d = first; d < end; d++) sum += counts[(d + 1) * blocks - 1];
	uint place = scan_group(OP_ARGS, scratch, sum, &all);
	for (uint d = first; d < end; d++) {
		next[d] = place + (block_id > 0 ? counts[d * blocks + block_id - 1] : 0);
		place += counts[(d + 1) * blocks - 1];
	}
	SYNC();
}

// store_tile moves sorted records to their places. Meanwhile next[d] is less the slot of the first record with digit d.
INLINE void store_tile(global Record *to, local uint *next, local const Record *records, uint size, uint pass) {
	uint firsts = 0; // a bit for each of this work-item's records that is the first with its digit
	for (uint slot = LOCAL_ID, bit = 1; slot < size; slot += GROUP, bit *= 2) {
		if (slot == 0 || DIGIT(records[slot - 1]) == DIGIT(records[slot])) continue;
		next[DIGIT(records[slot])] -= slot;
		firsts |= bit;
	}
	SYNC();
	for (uint slot = LOCAL_ID; slot < size; slot += GROUP) to[next[DIGIT(records[slot])] + slot] = records[slot];
	SYNC();
	for (; firsts != 0; firsts &= firsts - 1) {
		uint slot = LOCAL_ID + (31 - clz(firsts & -firsts)) * GROUP;
		next[DIGIT(records[slot - 1])] += slot;
	}
	if (LOCAL_ID == 0) next[DIGIT(records[size - 1])] += size;
	SYNC();
}

// Each tile is sorted in local memory first, so that neighbours write to neighbouring places.
GROUP_KERNEL void spread_digits(uint n, uint block, uint pass, uint passes, SOURCE(varying), SOURCE(src), TARGET(dst), TARGET(back),
	SOURCE(counts)) {
	VIEW(const uint, varying);
	VIEW(const Record, src);
	VIEW(Record, back);
	VIEW(Record, dst);
	VIEW(const uint, counts);
	local Room room;
	local uint next[DIGITS];
	uint skipped = skipped_passes(pass, passes, varying), end = skipped >> pass & 1 ? 0 : BLOCK_END;
	global const Record *from = is_reversed(pass, skipped) ? dst : src;
	global Record *to = is_reversed(pass, skipped) ? back : dst;
	find_places(next, room.counts.scratch, counts);
	for (uint start = BLOCK_START; start < end; start += TILE) {
		uint size = min(end - start, (uint)TILE);
		FOR_SHARE(start + LOCAL_ID, end, GROUP, room.records[j * GROUP + LOCAL_ID] = from[i])
		SYNC();
#pragma unroll 1
		for (uint shift = 0; shift < 8; shift += 4) sort_by_nibble(&room, size, 8 * pass + shift);
		store_tile(to, next, room.records, size, pass);
	}
}
