// Search on every device. A work-item does several binary searches in step, and without branches, so that their loads overlap.
// A CPU has only those to hide the wait for memory, and a GPU also has its many work-items.
#include "rank.cl"

#define BATCH (GROUP == 1 ? 32 : 2)

GROUP_KERNEL void search(PARAMS, uint block, uint count, SOURCE(sorted), TARGET(dst)) {
	VIEW(const Bits, sorted);
	VIEW(uint, dst);
	for (uint first = BLOCK_START + LOCAL_ID, end = BLOCK_END; first < end; first += BATCH * GROUP) {
		Rank wanted[BATCH];
		uint low[BATCH];
		for (uint j = 0; j < BATCH; j++) {
			Item item = 0;
			if (first + j * GROUP < end) fetch(first + j * GROUP, &item);
			wanted[j] = rank_of(AS_BITS(item));
			low[j] = 0;
		}
		for (uint left = count; left > 0; left /= 2) {
			uint step = (left + 1) / 2;
			for (uint j = 0; j < BATCH; j++) low[j] += step & -(uint)(rank_of(sorted[low[j] + step - 1]) < wanted[j]);
		}
		for (uint j = 0; j < BATCH; j++)
			if (first + j * GROUP < end) dst[first + j * GROUP] = low[j];
	}
}
