// GroupBy on a GPU, where the operator is one of OpenCL's atomic functions on integers: ATOMIC.
#include "gpu/tile.cl"

// With up to BINS groups, each work-group folds its block into local memory first.
GROUP_KERNEL void count_locally(PARAMS, OP_PARAMS, uint block, uint groups, TARGET(dst)) {
	VIEW(Item, dst);
	local Item bins[BINS];
	for (uint bin = LOCAL_ID; bin < groups; bin += GROUP) bins[bin] = identity;
	SYNC();
	for (uint first = BLOCK_START + LOCAL_ID, end = BLOCK_END; first < end; first += TILE) {
		// No load may pass an atomic, so all come first.
		Item items[SHARE];
		uint chosen[SHARE];
		for (uint j = 0; j < SHARE; j++) chosen[j] = BINS;
		FOR_SHARE(first, end, GROUP, {
			Key key;
			if (fetch(i, &items[j], &key) && (ulong)key < groups) chosen[j] = key;
		})
		for (uint j = 0; j < SHARE; j++)
			if (chosen[j] < BINS) ATOMIC(&bins[chosen[j]], items[j]);
	}
	SYNC();
	for (uint bin = LOCAL_ID; bin < groups; bin += GROUP)
		if (bins[bin] != identity) ATOMIC(&dst[bin], bins[bin]);
}

kernel void count_globally(PARAMS, uint groups, TARGET(dst), EACH) {
	GUARD();
	VIEW(Item, dst);
	Item item;
	Key key;
	if (fetch(get_global_id(0), &item, &key) && (ulong)key < groups) ATOMIC(&dst[key], item);
}
