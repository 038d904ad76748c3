// The filter for CPUs: keeps the lines of a text that hold a pattern. Every line ends with a newline.
//
// A work-item looks after the lines that start in one long strip, and reads them once, front to back.
// There are no barriers, and no memory in between but the output. strips.go has the type strip.

// A work-item takes two blocks at a time.
#define STEP 64

// Pattern p ends at bytes[ends[p]]. None holds a newline.
typedef struct {
	global const uchar *bytes;
	global const uint *ends;
	uint count;
} pattern_list;

// next_line returns the position after the first newline from text[at] on, or else end.
static INLINE uint next_line(global const uchar *text, uint at, uint end) {
	for (; at + BLOCK <= end; at += BLOCK) {
		uint newlines = where_in(text + at, '\n');
		if (newlines)
			return at + BLOCK - clz(newlines & -newlines);
	}
	for (; at < end; at++)
		if (text[at] == '\n')
			return at + 1;
	return at;
}

// line_start returns the position after the last newline before text[at], or else begin, where a line starts.
static INLINE uint line_start(global const uchar *text, uint begin, uint at) {
	for (; at > begin && at >= BLOCK; at -= BLOCK) {
		uint newlines = where_in(text + at - BLOCK, '\n');
		if (newlines)
			return at - clz(newlines);
	}
	while (at > begin && text[at - 1] != '\n')
		at--;
	return max(at, begin);
}

// move copies n bytes, and for speed perhaps more, up to most. The target may overlap the source's front.
static INLINE void move(global uchar *to, global const uchar *from, uint n, uint most) {
	uint i = 0;
	for (; i < n && i + 16 <= most; i += 16)
		STORE(to + i, LOAD(from + i));
	for (; i < n; i++)
		to[i] = from[i];
}

static INLINE ulong where_in_step(global const uchar *step, uchar c) {
	return upsample(where_in(step + BLOCK, c), where_in(step, c));
}

// first_bits has the lowest n bits.
static INLINE ulong first_bits(uint n) { return n < STEP ? (1ul << n) - 1 : ~0ul; }

static INLINE uint first_set(ulong mask) { return STEP - 1 - clz(mask & -mask); }

// equal compares n bytes, and reads up to 15 more.
static INLINE bool equal(global const uchar *a, global const uchar *b, uint n) {
	for (uint i = 0; i < n; i += 16)
		if (mask16(LOAD(a + i) != LOAD(b + i)) & first_bits(n - i))
			return false;
	return true;
}

// find marks where a pattern starts in a step that is far from the text's end. A pattern's first and
// last bytes rule out nearly every position.
static INLINE ulong find(global const uchar *step, pattern_list patterns) {
	ulong hits = 0;
	uint start = 0;
	for (uint p = 0; p < patterns.count; p++) {
		global const uchar *pattern = patterns.bytes + start;
		uint n = patterns.ends[p] - start;
		start = patterns.ends[p];
		if (n == 0)
			return ~0ul;
		ulong candidates = where_in_step(step, pattern[0]) & where_in_step(step + n - 1, pattern[n - 1]);
		for (; candidates; candidates &= candidates - 1)
			if (equal(step + first_set(candidates), pattern, n))
				hits |= candidates & -candidates;
	}
	return hits;
}

// starts_here reads no further than the end of the line.
static bool starts_here(global const uchar *text, pattern_list patterns) {
	uint start = 0;
	for (uint p = 0; p < patterns.count; p++) {
		uint i = start;
		while (i < patterns.ends[p] && text[i - start] == patterns.bytes[i])
			i++;
		if (i == patterns.ends[p])
			return true;
		start = patterns.ends[p];
	}
	return false;
}

// filter_lines deals with the whole lines from text[start] to text[end], of n bytes in all. It looks
// for a line's ends only around a hit. With no out, it only counts.
static INLINE strip filter_lines(global const uchar *text, uint n, uint start, uint end, pattern_list patterns,
                                 global uchar *out) {
	strip s = {start, 0, 0, 0};
	uint quick_end = sub_sat(n, STEP + patterns.ends[patterns.count - 1] + 16);
	uint done = start; // the end of the last line that was kept
	for (uint at = start; at < end; at += STEP) {
		ulong hits = 0, newlines = 0;
		if (at < quick_end) {
			PREFETCH(text + at + 2048);
			hits = find(text + at, patterns);
			newlines = where_in_step(text + at, '\n');
		} else {
			for (uint i = 0; i < STEP && at + i < end; i++) {
				hits |= (ulong)starts_here(text + at + i, patterns) << i;
				newlines |= (ulong)(text[at + i] == '\n') << i;
			}
		}
		s.Lines += popcount(at + STEP <= end ? newlines : newlines & first_bits(end - at));
		while (hits) {
			hits &= first_bits(end - at) & ~first_bits(sub_sat(done, at)); // those in lines that are yet to be kept
			if (!hits)
				break;
			uint hit = at + first_set(hits);
			uint line = line_start(text, done, hit);
			done = next_line(text, hit, n);
			if (out)
				move(out + start + s.Length, text + line, done - line, end - line);
			s.Length += done - line;
			s.Matches++;
		}
	}
	return s;
}

kernel void search(global const uchar *text, uint n, uint strip_size, global const uchar *restrict patterns,
              global const uint *restrict ends, uint count, global strip *strips, global uchar *restrict out) {
	uint from = get_global_id(0) * strip_size;
	uint to = min(from + strip_size, n);
	uint start = from == 0 ? 0 : next_line(text, from - 1, to);
	uint end = start < to ? next_line(text, to - 1, n) : start;
	pattern_list list = {patterns, ends, count};
	pattern_list one = {patterns, ends, 1}; // for which the compiler makes a version of its own
	if (count == 1)
		strips[get_global_id(0)] = filter_lines(text, n, start, end, one, out);
	else
		strips[get_global_id(0)] = filter_lines(text, n, start, end, list, out);
}

// compact, as one work-item, closes the gaps in out, gives its length, and adds to the running totals.
kernel void compact(uint n, global const strip *strips, uint count, global uchar *out, global uint *length,
               global totals *running) {
	uint to = 0;
	for (uint i = 0; i < count; i++) {
		strip s = strips[i];
		if (s.Start != to)
			move(out + to, out + s.Start, s.Length, s.Length);
		to += s.Length;
		running->Lines += s.Lines;
		running->Matches += s.Matches;
	}
	running->Bytes += n;
	*length = to;
}

// follow, as one work-item, turns n rising ends of lines into their positions in the output.
kernel void follow(global const uchar *text, uint size, global const uchar *patterns, global const uint *ends, uint count,
              global const uint *positions, uint n, global uint *moved) {
	pattern_list list = {patterns, ends, count};
	uint start = 0, kept = 0;
	for (uint i = 0; i < n; i++) {
		kept += filter_lines(text, size, start, positions[i], list, 0).Length;
		moved[i] = kept;
		start = positions[i];
	}
}
