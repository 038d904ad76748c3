// Reduce on a GPU. Each group folds a block, and then one group folds their totals.
// The order is fixed, so floats give the same bits each time.
#include "gpu/group.cl"
#include "gpu/fold.cl"

GROUP_KERNEL void reduce_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	local Item scratch[GROUP];
	Item total = total_of_group(OP_ARGS, scratch, fold(ARGS, OP_ARGS, BLOCK_START + LOCAL_ID, BLOCK_END, GROUP));
	if (LOCAL_ID == 0) totals[get_group_id(0)] = total;
}

GROUP_KERNEL void reduce_totals(OP_PARAMS, uint count, SOURCE(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	local Item scratch[GROUP];
	Item total = identity;
	FOR_STRIDE(LOCAL_ID, count, GROUP, total = combine(total, totals[i]))
	total = total_of_group(OP_ARGS, scratch, total);
	if (LOCAL_ID == 0) *dst = total;
}
