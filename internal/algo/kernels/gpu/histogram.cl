// GroupBy on a GPU, where the operator is one of OpenCL's atomic functions on integers: ATOMIC.

// With up to BINS groups, each work-group folds its block into local memory first.
GROUP_KERNEL void count_locally(PARAMS, OP_PARAMS, uint block, uint groups, TARGET(dst)) {
	VIEW(Item, dst);
	local Item bins[BINS];
	for (uint bin = LOCAL_ID; bin < groups; bin += GROUP) bins[bin] = identity;
	SYNC();
	for (uint i = BLOCK_START + LOCAL_ID, end = BLOCK_END; i < end; i += GROUP) {
		Item item;
		Key key;
		if (fetch(i, &item, &key) && (ulong)key < groups) ATOMIC(&bins[key], item);
	}
	SYNC();
	for (uint bin = LOCAL_ID; bin < groups; bin += GROUP)
		if (bins[bin] != identity) ATOMIC(&dst[bin], bins[bin]);
}

kernel void count_globally(PARAMS, uint groups, TARGET(dst)) {
	VIEW(Item, dst);
	Item item;
	Key key;
	if (fetch(get_global_id(0), &item, &key) && (ulong)key < groups) ATOMIC(&dst[key], item);
}
