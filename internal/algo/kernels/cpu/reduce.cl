// Reduce on a CPU. Each work-item folds a contiguous block, and then one folds their totals.
#include "cpu/fold.cl"

kernel void reduce_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	totals[BLOCK_ID] = fold(ARGS, OP_ARGS, BLOCK_START, BLOCK_END);
}

// This runs as one block. See BLOCK_ID for why its loop starts from it.
kernel void reduce_totals(OP_PARAMS, uint count, SOURCE(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	Item total = identity;
	for (uint j = BLOCK_ID; j < count; j++) total = combine(total, totals[j]);
	*dst = total;
}
