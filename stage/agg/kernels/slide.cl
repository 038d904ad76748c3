// A sliding window joins the panes of one combination of keys. Those are cut into runs, each of which lies within one Size of time.
// So a window has the end of one run and the start of the next, and takes one join however many panes it has.

// scan_runs is given the totals in prefixes. Run r is from ends[r] up to ends[r + 1].
kernel void scan_runs(PARAMS, OP_PARAMS, uint length, uint stretch, SOURCE(ends), TARGET(prefixes), TARGET(suffixes), EACH) {
	GUARD();
	VIEW(const uint, ends);
	VIEW(Totals, prefixes);
	VIEW(Totals, suffixes);
	FOR_STRETCH(r) {
		uint first = ends[r], after = ends[r + 1];
		for (uint k = first; k < after; k++) suffixes[k] = prefixes[k];
		for (uint k = after; k > first + 1; k--) join(suffixes[k - 2], suffixes[k - 1]);
		for (uint k = first + 1; k < after; k++) join(prefixes[k], prefixes[k - 1]);
	}
	CHECK_LOOPS();
}

// A row names a suffix and a prefix, of which one may be NONE.
kernel void join_rows(PARAMS, OP_PARAMS, uint length, uint stretch, SOURCE(rows), SOURCE(prefixes),
	SOURCE(suffixes), TARGET(joined), EACH) {
	GUARD();
	VIEW(const uint2, rows);
	VIEW(const Totals, prefixes);
	VIEW(const Totals, suffixes);
	VIEW(Totals, joined);
	FOR_STRETCH(i) {
		uint2 row = rows[i];
		joined[i] = row.x == NONE ? prefixes[row.y] : suffixes[row.x];
		if (row.x != NONE && row.y != NONE) join(joined[i], prefixes[row.y]);
	}
	CHECK_LOOPS();
}
