// ReduceRows on a CPU. Each work-item takes some whole rows, or else one piece of a long row.
#include "cpu/fold.cl"

// With a constant width, the compiler folds several rows side by side in vector lanes.
INLINE void fold_narrow(PARAMS, OP_PARAMS, global Item *totals, long first, long last, int width) {
	for (long row = first; row < last; row++) {
		Item item, total = identity;
#pragma unroll
		for (int column = 0; column < 4; column++) // not width, since the loop is unrolled before that is known
			if (column < width && fetch(row * width + column, &item)) total = combine(total, item);
		totals[row] = total;
	}
}

kernel void fold_rows(PARAMS, OP_PARAMS, uint rows, uint width, uint block, uint piece, uint pieces, TARGET(totals)) {
	VIEW(Item, totals);
	long first = BLOCK_ID / pieces * block, last = min(first + block, (long)rows);
	long start = BLOCK_ID % pieces * piece, end = min(start + piece, (long)width);
	switch (width) {
	case 2: fold_narrow(ARGS, OP_ARGS, totals, first, last, 2); return;
	case 3: fold_narrow(ARGS, OP_ARGS, totals, first, last, 3); return;
	case 4: fold_narrow(ARGS, OP_ARGS, totals, first, last, 4); return;
	}
	totals += BLOCK_ID % pieces;
	for (long row = first; row < last; row++) totals[row * pieces] = fold(ARGS, OP_ARGS, row * width + start, row * width + end);
}
