// The filter for GPUs: keeps the lines of a text that hold a pattern. Every line ends with a newline.
//
// A work-item looks after one block of 32 bytes, not one line: neighbours read neighbouring memory,
// and a line of any length is the same work for each. The size of a work-group is a power of two, up
// to MAX_GROUP.
#define GROUP ((uint)get_local_size(0))

typedef struct {
	uint newlines;
	uint hits;   // where a pattern starts
	uint kept;   // the bytes of matching lines
	uint line;   // newlines before this block, within its group
	uint offset; // kept bytes before this block, within its group
} block;

// Masks.

uint lowest(uint mask) { return mask & -mask; }

// through has the bits up to and including the lowest one of mask, or all if there is none.
uint through(uint mask) { return mask ^ (mask - 1); }

uchar load1(global const uchar *text, uint n, uint at) { return at < n ? text[at] : 0; }

uchar4 load4(global const uchar *text, uint n, uint at) {
	return (uchar4)(load1(text, n, at), load1(text, n, at + 1), load1(text, n, at + 2), load1(text, n, at + 3));
}

uchar16 load16(global const uchar *text, uint n, uint at) {
	return (uchar16)(load4(text, n, at), load4(text, n, at + 4), load4(text, n, at + 8), load4(text, n, at + 12));
}

// where marks each c in the block at text[at]. From text[n] on, it sees zeros.
uint where(global const uchar *text, uint n, uint at, uchar c) {
	if (at + BLOCK <= n)
		return where_in(text + at, c);
	return mask16(load16(text, n, at) == c) | mask16(load16(text, n, at + 16) == c) << 16;
}

// Prefix sums.

// sum_before returns the sum of the values of the group's earlier work-items.
uint2 sum_before(uint2 value, local uint2 *sums) {
	uint i = get_local_id(0);
	sums[i] = value;
	for (uint half_run = 1; half_run < GROUP; half_run *= 2) {
		barrier(CLK_LOCAL_MEM_FENCE);
		if (i & half_run)
			sums[i] += sums[(i & -half_run) - 1];
	}
	return sums[i] - value;
}

// count_before is sum_before, and also leaves the group's total for accumulate.
uint count_before(uint2 value, local uint2 *sums, global uint2 *groups) {
	uint2 before = sum_before(value, sums);
	if (get_local_id(0) == GROUP - 1)
		groups[get_group_id(0)] = before + value;
	return before.x;
}

// accumulate, as one group, replaces each of n totals by the sum of those before it, and puts the
// sum of all in groups[n].
kernel void accumulate(global uint2 *groups, uint n) {
	local uint2 sums[MAX_GROUP];
	uint share = (n + GROUP - 1) / GROUP;
	uint first = min((uint)get_local_id(0) * share, n), end = min(first + share, n);
	uint2 mine = 0;
	for (uint g = first; g < end; g++)
		mine += groups[g];
	uint2 before = sum_before(mine, sums);
	for (uint g = first; g < end; g++) {
		uint2 total = groups[g];
		groups[g] = before;
		before += total;
	}
	if (get_local_id(0) == GROUP - 1)
		groups[n] = before;
}

// The steps, in order.

// search marks the newlines and the hits, and counts the lines. Pattern p ends at patterns[ends[p]].
kernel void search(global const uchar *text, uint n, global const uchar *patterns, global const uint *ends, uint count,
              global block *blocks, global uint2 *lines) {
	local uint2 sums[MAX_GROUP];
	uint at = get_global_id(0) * BLOCK;
	uint hits = 0;
	for (uint p = 0, start = 0; p < count; start = ends[p++]) {
		uint candidates = ~0u;
		for (uint i = start; i < ends[p] && candidates; i++)
			candidates &= where(text, n, at + i - start, patterns[i]);
		hits |= candidates;
	}
	// An empty pattern starts everywhere, also past the end.
	uint valid = at + BLOCK <= n ? ~0u : (1u << sub_sat(n, at)) - 1;
	uint newlines = where(text, n, at, '\n');

	global block *b = &blocks[get_global_id(0)];
	b->newlines = newlines;
	b->hits = hits & valid;
	b->line = count_before((uint2)(popcount(newlines), 0), sums, lines);
}

// flag sets the flag of each line that has a hit.
kernel void flag(global const block *blocks, global const uint2 *lines, global uchar *matched) {
	block b = blocks[get_global_id(0)];
	for (uint line = lines[get_group_id(0)].x + b.line; b.hits; line++) {
		uint part = through(b.newlines);
		if (b.hits & part)
			matched[line] = 1;
		b.hits &= ~part;
		b.newlines &= ~part;
	}
}

// choose marks the bytes of flagged lines, and counts those bytes and lines.
kernel void choose(global block *blocks, global const uint2 *lines, global const uchar *matched, global uint2 *output) {
	local uint2 sums[MAX_GROUP];
	global block *b = &blocks[get_global_id(0)];
	uint kept = 0;
	for (uint line = lines[get_group_id(0)].x + b->line, rest = ~0u; rest; line++) {
		uint part = rest & through(b->newlines & rest);
		if (matched[line])
			kept |= part;
		rest &= ~part;
	}
	b->kept = kept;
	b->offset = count_before((uint2)(popcount(kept), popcount(kept & b->newlines)), sums, output);
}

// compact moves the kept bytes together.
kernel void compact(global const uchar *text, global const block *blocks, global const uint2 *output, global uchar *out) {
	block b = blocks[get_global_id(0)];
	size_t from = get_global_id(0) * BLOCK, to = output[get_group_id(0)].x + b.offset;
	if (b.kept == ~0u) {
		vstore16(vload16(0, text + from), 0, out + to);
		vstore16(vload16(1, text + from), 1, out + to);
		return;
	}
	for (; b.kept; b.kept -= lowest(b.kept))
		out[to++] = text[from + 31 - clz(lowest(b.kept))];
}

// tally, as one work-item, gives the output's length and adds the text to the running totals.
kernel void tally(uint n, uint groups, global const uint2 *lines, global const uint2 *output, global uint *length,
                  global totals *running) {
	*length = output[groups].x;
	running->lines += lines[groups].x;
	running->matches += output[groups].y;
	running->bytes += n;
}

// follow turns n positions in the text into the positions in the output that they have moved to.
kernel void follow(global const uint *positions, uint n, global const block *blocks, global const uint2 *output,
              global uint *moved) {
	uint i = get_global_id(0);
	if (i >= n)
		return;
	if (positions[i] == 0) {
		moved[i] = 0;
		return;
	}
	uint last = positions[i] - 1;
	block b = blocks[last / BLOCK];
	moved[i] = output[last / BLOCK / GROUP].x + b.offset + popcount(b.kept & through(1u << last % BLOCK));
}
