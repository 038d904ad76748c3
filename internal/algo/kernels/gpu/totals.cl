// How a block learns the total of the blocks before it. No group waits for another, which OpenCL
// does not allow, so the blocks' totals come from an earlier launch.
#include "gpu/group.cl"

// The work-items divide count values among them, in order.
#define SHARE_START(count) min(LOCAL_ID * ((count + GROUP - 1) / GROUP), count)
#define SHARE_END(count) min((LOCAL_ID + 1) * ((count + GROUP - 1) / GROUP), count)

INLINE Value total_of_share(OP_PARAMS, global const Value *values, uint count) {
	Value total = identity;
	for (uint j = SHARE_START(count); j < SHARE_END(count); j++) total = combine(total, values[j]);
	return total;
}

// scan_totals turns rows of count totals into running totals, with a group for each row.
GROUP_KERNEL void scan_totals(OP_PARAMS, uint count, TARGET(totals)) {
	VIEW(Value, totals);
	local Value scratch[GROUP];
	global Value *row = totals + get_group_id(0) * count;
	Value all, running = scan_group(OP_ARGS, scratch, total_of_share(OP_ARGS, row, count), &all);
	for (uint j = SHARE_START(count); j < SHARE_END(count); j++) {
		running = combine(running, row[j]);
		row[j] = running;
	}
}

// total_before folds the first count totals. Where blocks are few, that is cheaper than a launch of scan_totals.
INLINE Value total_before(OP_PARAMS, local Value *scratch, global const Value *totals, bool scanned, uint count) {
	uint skipped = scanned && count > 0 ? count - 1 : 0;
	return total_of_group(OP_ARGS, scratch, total_of_share(OP_ARGS, totals + skipped, count - skipped));
}
