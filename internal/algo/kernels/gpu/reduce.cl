// Reduce on a GPU. Each group folds a block, with neighbours reading neighbours, and then one group
// folds their totals. The order is fixed, so floats give the same bits each time.
#include "gpu/group.cl"

GROUP_KERNEL void reduce_blocks(PARAMS, OP_PARAMS, uint block, TARGET(totals)) {
	VIEW(Item, totals);
	local Item scratch[GROUP];
	Item item, total = identity;
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP)
		if (fetch(i, &item)) total = combine(total, item);
	total = total_of_group(OP_ARGS, scratch, total);
	if (LOCAL_ID == 0) totals[get_group_id(0)] = total;
}

GROUP_KERNEL void reduce_totals(OP_PARAMS, uint count, SOURCE(totals), TARGET(dst)) {
	VIEW(const Item, totals);
	VIEW(Item, dst);
	local Item scratch[GROUP];
	Item total = identity;
	for (uint j = LOCAL_ID; j < count; j += GROUP) total = combine(total, totals[j]);
	total = total_of_group(OP_ARGS, scratch, total);
	if (LOCAL_ID == 0) *dst = total;
}
