// A stable sort on a CPU. One pass through memory spreads the records over buckets of neighbouring
// ranks. Each bucket is then small enough for one work-item to sort it within its core's cache.
#include "record.cl"

#define MAX_BUCKETS 1024

// Buckets cut a range of ranks into equal parts. The first and the last also take what lies outside it.
typedef struct { Rank low; uint shift, last; } Buckets;

INLINE uint width_of(Rank span) { return 8 * sizeof(Rank) - clz(span); }

INLINE uint bucket_of(Buckets b, Rank rank) { return min((max(rank, b.low) - b.low) >> b.shift, (Rank)b.last); }

// choose_buckets takes the range from samples. It keeps what four sets of them agree on, so
// that a few stray ranks cannot crowd the rest into one bucket. All work-items choose alike.
INLINE Buckets choose_buckets(global const Record *src, uint n, uint count) {
	Rank low = 0, high = LAST_RANK;
	uint state = 0;
	for (int set = 0; set < 4; set++) {
		Rank least = LAST_RANK, greatest = 0;
		for (int j = 0; j < 32; j++) {
			Rank rank = RANK(src[mul_hi(state += 0x9e3779b9, n)]);
			least = min(least, rank), greatest = max(greatest, rank);
		}
		low = max(low, least), high = min(high, greatest);
	}
	Rank margin = sub_sat(high, low) / 8;
	low = sub_sat(low, margin), high = max(low, add_sat(high, margin));
	return (Buckets){low, sub_sat(width_of(high - low), width_of(count - 1)), count - 1};
}

// The counts are stored bucket by bucket, so that their exclusive scan is where each block's records go.
kernel void count_buckets(uint n, uint block, uint buckets, SOURCE(src), TARGET(counts)) {
	VIEW(const Record, src);
	VIEW(uint, counts);
	Buckets chosen = choose_buckets(src, n, buckets);
	uint count[MAX_BUCKETS];
	for (uint b = 0; b < buckets; b++) count[b] = 0;
#pragma unroll 4
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) count[bucket_of(chosen, RANK(src[i]))]++;
	for (uint b = 0; b < buckets; b++) counts[b * get_num_groups(0) + BLOCK_ID] = count[b];
}

kernel void spread_buckets(uint n, uint block, uint buckets, SOURCE(src), SOURCE(starts), TARGET(dst)) {
	VIEW(const Record, src);
	VIEW(const uint, starts);
	VIEW(Record, dst);
	Buckets chosen = choose_buckets(src, n, buckets);
	uint next[MAX_BUCKETS];
	for (uint b = 0; b < buckets; b++) next[b] = starts[b * get_num_groups(0) + BLOCK_ID];
#pragma unroll 4
	for (long i = BLOCK_START, end = BLOCK_END; i < end; i++) {
		Record record = src[i];
		dst[next[bucket_of(chosen, RANK(record))]++] = record;
	}
}

INLINE void copy_records(global Record *to, global const Record *from, long n) {
	for (long i = 0; i < n; i++) to[i] = from[i];
}

INLINE void insertion_sort(global Record *records, long n) {
	for (long i = 1; i < n; i++) {
		Record record = records[i];
		long j = i;
		for (; j > 0 && RANK(records[j - 1]) > RANK(record); j--) records[j] = records[j - 1];
		records[j] = record;
	}
}

// sort_alone sorts the n records of src into dst, and may overwrite spare. Either may be src.
// It is a radix sort from the lowest byte up, over only the bytes in which these ranks differ.
static void sort_alone(global Record *dst, global Record *spare, global const Record *src, long n) {
	// Copying in order brings dst into the cache much faster than scattered stores would.
	if (dst != src) copy_records(dst, src, n);
	if (n <= 32) {
		insertion_sort(dst, n);
		return;
	}
	Rank low = LAST_RANK, high = 0;
	for (long i = 0; i < n; i++) low = min(low, RANK(dst[i])), high = max(high, RANK(dst[i]));

	global Record *from = dst, *to = spare;
	for (uint shift = 0; shift < width_of(high - low); shift += 8) {
		uint next[256];
		for (int digit = 0; digit < 256; digit++) next[digit] = 0;
#pragma unroll 4
		for (long i = 0; i < n; i++) next[(RANK(from[i]) - low) >> shift & 255]++;
		for (uint digit = 0, start = 0; digit < 256; digit++) {
			uint count = next[digit];
			next[digit] = start, start += count;
		}
#pragma unroll 4
		for (long i = 0; i < n; i++) {
			Record record = from[i];
			to[next[(RANK(record) - low) >> shift & 255]++] = record;
		}
		global Record *emptied = from;
		from = to, to = emptied;
	}
	if (from != dst) copy_records(dst, from, n);
}

kernel void sort_buckets(uint n, uint blocks, SOURCE(starts), TARGET(spread), TARGET(dst)) {
	VIEW(const uint, starts);
	VIEW(Record, spread);
	VIEW(Record, dst);
	size_t b = BLOCK_ID;
	uint start = starts[b * blocks], end = b + 1 < get_num_groups(0) ? starts[(b + 1) * blocks] : n;
	sort_alone(dst + start, spread + start, spread + start, end - start);
}

kernel void sort_all(uint n, SOURCE(src), TARGET(spare), TARGET(dst)) {
	VIEW(const Record, src);
	VIEW(Record, spare);
	VIEW(Record, dst);
	sort_alone(dst, spare, src, n);
}
