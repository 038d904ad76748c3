// ReduceRows and ReduceColumns on a GPU. The positions of a row are dealt to lanes, each of which is a work-item.
// Then each team of neighbouring lanes gives one total. A team is a power of two, and divides both the lanes and a group.
#include "gpu/tile.cl"
#include "gpu/fold.cl"

GROUP_KERNEL void fold_lanes(PARAMS, OP_PARAMS, uint rows, uint width, uint lanes, uint team, TARGET(totals)) {
	VIEW(Item, totals);
	local Item scratch[GROUP];
	uint id = get_global_id(0), row = id / lanes, member = LOCAL_ID & (team - 1);
	Item total = identity;
	if (row < rows) total = fold(ARGS, OP_ARGS, row * width + id % lanes, (row + 1) * width, lanes);
	for (uint step = team / 2; step > 0; step /= 2) {
		if (member >= step && member < 2 * step) scratch[LOCAL_ID] = total;
		SYNC();
		if (member < step) total = combine(total, scratch[LOCAL_ID + step]);
	}
	if (row < rows && member == 0) totals[id / team] = total;
}
