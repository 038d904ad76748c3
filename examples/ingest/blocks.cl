// The filter for GPUs: keeps the lines of a text that hold a pattern. Every line ends with a newline.
//
// A work-item looks after one block of 32 bytes, not one line: neighbours read neighbouring memory,
// and a line of any length is the same work for each. blocks.go has the type block, and the prefix
// sums that come between the steps.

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

// The steps, in order.

// search marks the newlines and the hits. Pattern p ends at patterns[ends[p]].
kernel void search(global const uchar *text, uint n, global const uchar *patterns, global const uint *ends, uint count,
              global block *blocks) {
	uint at = get_global_id(0) * BLOCK;
	uint hits = 0;
	uint start = 0;
	for (uint p = 0; p < count; p++) {
		uint candidates = ~0u;
		for (uint i = start; i < ends[p] && candidates; i++)
			candidates &= where(text, n, at + i - start, patterns[i]);
		hits |= candidates;
		start = ends[p];
	}
	// An empty pattern starts everywhere, also past the end.
	uint valid = at + BLOCK <= n ? ~0u : (1u << sub_sat(n, at)) - 1;
	block b = {where(text, n, at, '\n'), hits & valid, 0};
	blocks[get_global_id(0)] = b;
}

// flag sets the flag of each line that has a hit.
kernel void flag(global const block *blocks, global const uint *lines, global uchar *matched) {
	block b = blocks[get_global_id(0)];
	for (uint line = lines[get_global_id(0)]; b.Hits; line++) {
		uint part = through(b.Newlines);
		if (b.Hits & part)
			matched[line] = 1;
		b.Hits &= ~part;
		b.Newlines &= ~part;
	}
}

// choose marks the bytes of flagged lines.
kernel void choose(global block *blocks, global const uint *lines, global const uchar *matched) {
	global block *b = &blocks[get_global_id(0)];
	uint kept = 0;
	for (uint line = lines[get_global_id(0)], rest = ~0u; rest; line++) {
		uint part = rest & through(b->Newlines & rest);
		if (matched[line])
			kept |= part;
		rest &= ~part;
	}
	b->Kept = kept;
}

// compact moves the kept bytes together.
kernel void compact(global const uchar *text, global const block *blocks, global const uint2 *output, global uchar *out) {
	uint kept = blocks[get_global_id(0)].Kept;
	size_t from = get_global_id(0) * BLOCK;
	size_t to = output[get_global_id(0)].x;
	if (kept == ~0u) {
		vstore16(vload16(0, text + from), 0, out + to);
		vstore16(vload16(1, text + from), 1, out + to);
		return;
	}
	for (; kept; kept -= lowest(kept))
		out[to++] = text[from + 31 - clz(lowest(kept))];
}

// tally, as one work-item, gives the output's length and adds the text to the running totals.
kernel void tally(uint n, uint last, global const uint *lines, global const uint2 *output, global uint *length,
                  global totals *running) {
	*length = output[last].x;
	running->Lines += lines[last];
	running->Matches += output[last].y;
	running->Bytes += n;
}

// follow turns positions in the text into the positions in the output that they have moved to.
kernel void follow(global const uint *positions, global const block *blocks, global const uint2 *output, global uint *moved) {
	uint at = positions[get_global_id(0)];
	uint earlier = (1u << at % BLOCK) - 1; // the bytes before it in its block
	moved[get_global_id(0)] = output[at / BLOCK].x + popcount(blocks[at / BLOCK].Kept & earlier);
}
