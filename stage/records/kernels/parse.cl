// Each line gives a row and a verdict. Lines are read apart from one another, since the host
// knows from the verdicts when one was really a part of a longer record.
//
// The host cuts the text into blocks, and counts their lines. A block is the position of its first byte, and
// the number of the line that has that byte. One more follows the last.

#define PARAMS                                                                                                          \
	global const uchar *restrict text, global const ulong *restrict plan, global uchar *restrict rows, uint first_row, \
		global uchar *restrict spare, global uchar *restrict verdicts
#define NEW_LINE {text, (global const uchar *)plan, 0, spare, *(global const Plan *)plan, false, guesses, 0, {0, 0}, LONG_MIN}

#ifdef LINES
#define IS_TEXT(from, to) true
#else
#define IS_TEXT(from, to) is_utf8(text, from, to)
#endif

#ifndef GPU

// Here each block starts a line, and has a work-item.
kernel void parse(PARAMS, global const uint2 *blocks) {
	uint2 block = blocks[get_global_id(0)], next = blocks[get_global_id(0) + 1];
	Guess guesses[GUESSES + 1];
	Line l = NEW_LINE;
	uint at = block.x;
	for (uint line = block.y; line < next.y; line++) {
		l.row = rows + (size_t)(first_row + line) * l.plan.row_size;
		l.used_spare = false;
		uint end = read_line(&l, at);
		bool good = end && end - at <= l.plan.longest;
		verdicts[line] = !good ? ODD : l.used_spare ? ESCAPED : PLAIN;
		at = end ? end : find(text, at, '\n', '\n') + 1;
	}
	// This comes last, when the block is in the cache: it is too quick to hide the wait for memory.
	if (IS_TEXT(block.x, next.x)) return;
	at = block.x;
	for (uint line = block.y; line < next.y; line++) {
		uint end = find(text, at, '\n', '\n') + 1;
		if (!IS_TEXT(at, end)) verdicts[line] = ODD;
		at = end;
	}
}

#else

// find_lines has a work-group for each block of 16 * GROUP bytes. It notes where each line starts, and where the last ends.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void find_lines(global const uchar *text,
	global const uint2 *blocks, global uint *starts) {
	local uint sums[GROUP];
	uint id = get_local_id(0);
	uint2 block = blocks[get_group_id(0)];
	uint from = block.x + 16 * id, to = min(from + 16, blocks[get_group_id(0) + 1].x), ends = 0;
	for (uint at = from; at < to; at++) ends |= (uint)(text[at] == '\n') << (at - from);
	uint sum = popcount(ends);
	for (uint step = 1; step < GROUP; step *= 2) {
		sums[id] = sum;
		barrier(CLK_LOCAL_MEM_FENCE);
		if (id >= step) sum += sums[id - step];
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	if (get_global_id(0) == 0) starts[0] = from;
	for (uint line = block.y + sum - popcount(ends); ends; ends &= ends - 1) starts[++line] = from + popcount(ends ^ (ends - 1));
}

// Here each line has a work-item.
kernel void parse(PARAMS, global const uint *starts, uint lines) {
	uint line = get_global_id(0);
	if (line >= lines) return;
	uint from = starts[line], to = starts[line + 1];
	Guess guesses[GUESSES + 1];
	Line l = NEW_LINE;
	l.row = rows + (size_t)(first_row + line) * l.plan.row_size;
	bool good = to - from <= l.plan.longest && read_line(&l, from) && IS_TEXT(from, to);
	verdicts[line] = !good ? ODD : l.used_spare ? ESCAPED : PLAIN;
}

#endif
