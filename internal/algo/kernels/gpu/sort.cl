// A stable radix sort on a GPU, from the lowest byte up. For each byte, the groups count the digits in
// their blocks; a scan of those counts says where each block's records go; and the groups move them.
#include "record.cl"

typedef ulong Value; // four counts of 16 bits
#include "gpu/counting.cl"

#define DIGITS 256
#define DIGIT(record) ((uint)(RANK(record) >> shift) % DIGITS)

// The counts are stored digit by digit, which is the order of the result.
GROUP_KERNEL void count_digits(uint n, uint block, uint shift, SOURCE(src), TARGET(counts)) {
	VIEW(const Record, src);
	VIEW(uint, counts);
	local uint count[DIGITS];
	for (uint d = LOCAL_ID; d < DIGITS; d += GROUP) count[d] = 0;
	SYNC();
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP) atomic_inc(&count[DIGIT(src[i])]);
	SYNC();
	for (uint d = LOCAL_ID; d < DIGITS; d += GROUP) counts[d * get_num_groups(0) + get_group_id(0)] = count[d];
}

// A tag is a record's digit above its slot in the tile. Tags are sorted in place of records, which may be large.
#define TAG(digit, slot) ((digit) << 16 | (slot))
#define DIGIT_OF(tag) ((tag) >> 16)
#define SLOT_OF(tag) ((tag) & 0xffff)

// sort_tags is stable, and takes two bits at a time, so that one scan of a Value places all four kinds.
INLINE void sort_tags(local uint *tags, local Value *scratch) {
	for (uint bit = 0; bit < 8; bit += 2) {
		uint mine[SHARE];
		Value totals, counts = 0;
		for (uint j = 0; j < SHARE; j++) {
			mine[j] = tags[LOCAL_ID * SHARE + j];
			counts += (Value)1 << 16 * (DIGIT_OF(mine[j]) >> bit & 3);
		}
		Value places = scan_group(OP_ARGS, scratch, counts, &totals);
		places += (totals << 16) + (totals << 32) + (totals << 48); // each kind starts after the lower ones
		for (uint j = 0; j < SHARE; j++) {
			uint field = 16 * (DIGIT_OF(mine[j]) >> bit & 3);
			tags[places >> field & 0xffff] = mine[j];
			places += (Value)1 << field;
		}
		SYNC();
	}
}

// Each tile is sorted in local memory first, so that neighbours write to neighbouring places.
GROUP_KERNEL void spread_digits(uint n, uint block, uint shift, SOURCE(src), SOURCE(starts), TARGET(dst)) {
	VIEW(const Record, src);
	VIEW(const uint, starts);
	VIEW(Record, dst);
	local uint tags[TILE], next[DIGITS];
	local Value scratch[GROUP];
	for (uint d = LOCAL_ID; d < DIGITS; d += GROUP) next[d] = starts[d * get_num_groups(0) + get_group_id(0)];

	for (uint start = BLOCK_START, end = BLOCK_END; start < end; start += TILE) {
		uint size = min(end - start, (uint)TILE);
		for (uint j = LOCAL_ID; j < TILE; j += GROUP) tags[j] = TAG(j < size ? DIGIT(src[start + j]) : DIGITS - 1, j);
		SYNC();
		sort_tags(tags, scratch);

		// While the tile is stored, next[d] is less the index of the first tag with digit d.
		for (uint j = LOCAL_ID; j < size; j += GROUP)
			if (j > 0 && DIGIT_OF(tags[j - 1]) != DIGIT_OF(tags[j])) next[DIGIT_OF(tags[j])] -= j;
		SYNC();
		for (uint j = LOCAL_ID; j < size; j += GROUP) dst[next[DIGIT_OF(tags[j])] + j] = src[start + SLOT_OF(tags[j])];
		SYNC();
		for (uint j = LOCAL_ID; j < size; j += GROUP)
			if (j + 1 == size || DIGIT_OF(tags[j + 1]) != DIGIT_OF(tags[j])) next[DIGIT_OF(tags[j])] += j + 1;
		SYNC();
	}
}
