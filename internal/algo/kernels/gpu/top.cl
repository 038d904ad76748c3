// Top on a GPU. The positions are dealt to lanes, like cards. The first k elements lie in the k lanes whose own
// first elements come first. So one pass at the speed of a Reduce leaves only those lanes to look at.
//
// Both times, the first k of some entries are found in the same way: each group sorts a run of them,
// and then runs are merged, without what falls beyond k. Every step has work for many groups, whatever k is.
#include "entries.cl"
#include "gpu/tile.cl"

// store_run sorts an entry from each work-item with a bitonic network, and stores the first few.
INLINE void store_run(global Entry *runs, uint length, local Entry *row, Entry mine) {
	for (uint size = 2; size <= GROUP; size *= 2) {
		for (uint step = size / 2; step > 0; step /= 2) {
			row[LOCAL_ID] = mine;
			SYNC();
			Entry other = row[LOCAL_ID ^ step];
			bool takes_first = ((LOCAL_ID & size) == 0) == ((LOCAL_ID & step) == 0);
			if (precedes(other, mine) == takes_first) mine = other;
			SYNC();
		}
	}
	if (LOCAL_ID < length) runs[get_group_id(0) * length + LOCAL_ID] = mine;
}

// rank_lanes has a work-item for each lane.
GROUP_KERNEL void rank_lanes(PARAMS, uint length, TARGET(runs)) {
	VIEW(Entry, runs);
	local Entry row[GROUP];
	Entry first = NO_ENTRY;
	uint lane = get_global_id(0), lanes = get_global_size(0);
	FOR_STRIDE(lane, n, lanes, {
		Entry entry = entry_at(ARGS, i);
		if (precedes(entry, first)) first = entry;
	})
	store_run(runs, length, row, first);
}

// rank_elements has a work-item for each element of the k best lanes.
GROUP_KERNEL void rank_elements(PARAMS, uint k, uint lanes, SOURCE(best), uint length, TARGET(runs)) {
	VIEW(const Entry, best);
	VIEW(Entry, runs);
	local Entry row[GROUP];
	uint id = get_global_id(0), leader = best[id % k].position;
	long i = (long)(id / k) * lanes + leader % lanes;
	Entry entry = NO_ENTRY;
	if (leader != NOWHERE && i < n) entry = entry_at(ARGS, i);
	store_run(runs, length, row, entry);
}

// count_before returns how many entries of a run go before this one. Only missing entries can be equal.
INLINE uint count_before(global const Entry *run, uint length, Entry entry, bool run_is_earlier) {
	if (run_is_earlier && entry.position == NOWHERE) return length;
	uint low = 0;
	for (uint left = length; left > 0; left /= 2) {
		uint step = (left + 1) / 2;
		if (precedes(run[low + step - 1], entry)) low += step;
	}
	return low;
}

// merge_runs makes one run of each ways of them, with a work-item for each entry. An entry's new place is the
// number of those before it. The last merge may be short of runs, and takes them to be of missing entries.
kernel void merge_runs(uint count, uint length, uint ways, uint merged_length, SOURCE(runs), TARGET(merged), EACH) {
	GUARD();
	VIEW(const Entry, runs);
	VIEW(Entry, merged);
	uint id = get_global_id(0), own = id / length, first = own / ways * ways, place = id % length;
	Entry entry = NO_ENTRY;
	if (own < count) entry = runs[id];
	for (uint run = first; run < max(own, min(first + ways, count)) && place < merged_length; run++)
		if (run != own) place += count_before(runs + run * length, length, entry, run < own);
	if (place < merged_length) merged[own / ways * merged_length + place] = entry;
}
