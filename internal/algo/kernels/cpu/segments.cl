// ReduceSegments on a CPU.
#include "cpu/fold.cl"
#include "segments.cl"

kernel void fold_segments(PARAMS, OP_PARAMS, uint count, SOURCE(ends), TARGET(stretches), TARGET(heads), TARGET(tails), TARGET(dst)) {
	VIEW(const uint, ends);
	VIEW(Stretch, stretches);
	VIEW(Item, heads);
	VIEW(Item, tails);
	VIEW(Item, dst);
	Stretch s = own_stretch(ends, count, n);
	stretches[BLOCK_ID] = s;
	for (long k = s.first, start = s.start - s.first; k <= s.last; k++) {
		long end = k < s.last ? min(ends[k], n) : s.end - s.last;
		Item total = fold(ARGS, OP_ARGS, start, end);
		if (k == s.last) tails[BLOCK_ID] = total;
		else if (k == s.first) heads[BLOCK_ID] = total;
		else dst[k] = total;
		start = end;
	}
}
