// Reading text. It ends with a newline, at which every loop stops, and MARGIN readable bytes follow that.
// A function that reads something returns the position after it, or 0 if it leaves the line to the parser in Go.

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)
#define ONES 0x0101010101010101UL
#define HIGHS 0x8080808080808080UL

typedef global const uchar *Text;

#ifdef GPU
INLINE ulong word(Text s) { return as_ulong(vload8(0, s)); }
INLINE uchar16 sixteen(Text s) { return vload16(0, s); }
#else
// A CPU loads from any address at once, but its compiler may make many loads of vload.
typedef struct __attribute__((packed)) { ulong value; } Word;
typedef struct __attribute__((packed)) { uchar16 value; } Sixteen;
INLINE ulong word(Text s) { return ((global const Word *)s)->value; }
INLINE uchar16 sixteen(Text s) { return ((global const Sixteen *)s)->value; }
#endif

// zero_bytes counts those at the low end of w, up to 8.
INLINE uint zero_bytes(ulong w) { return popcount((w - 1) & ~w) >> 3; }

// first_lane returns the first lane that is set, or 16.
INLINE uint first_lane(char16 lanes) {
	ulong2 halves = as_ulong2(lanes);
	uint low = zero_bytes(halves.x);
	return low + (zero_bytes(halves.y) & -(low >> 3));
}

// first_bytes keeps the first n bytes of w, for n up to 8.
INLINE ulong first_bytes(ulong w, uint n) { return w & ~(~0UL << 4 * n << 4 * n); }

INLINE ulong lower_case(ulong w) {
	ulong low = w & ~HIGHS;
	ulong capitals = (low + ONES * (0x80 - 'A')) & ~(low + ONES * (0x7F - 'Z')) & ~w & HIGHS;
	return w | capitals >> 2;
}

// find returns the position of the first newline, a or b.
INLINE uint find(Text s, uint at, uchar a, uchar b) {
	for (;;) {
		uchar16 v = sixteen(s + at);
		uint lane = first_lane((v == (uchar)'\n') | (v == a) | (v == b));
		at += lane; // Rusticl 22 adds a step of the loop's own once too often
		if (lane < 16) return at;
	}
}

// is_utf8 checks whole lines. It may also find fault with the 3 bytes before them, or the 15 after.
static bool is_utf8(Text s, uint from, uint to) {
	uchar16 bits = 0;
	for (uint at = from; at < to; at += 16) bits |= sixteen(s + at);
	if (!((as_ulong2(bits).x | as_ulong2(bits).y) & HIGHS)) return true;

	char16 wrong = 0;
	for (uint at = from; at < to; at += 16) {
		uchar16 v = sixteen(s + at), before = sixteen(s + at - 1);
		char16 continues = (v & (uchar)0xC0) == (uchar)0x80;
		char16 must = (before >= (uchar)0xC0) | (sixteen(s + at - 2) >= (uchar)0xE0) | (sixteen(s + at - 3) >= (uchar)0xF0);
		char16 overlong = ((v & (uchar)0xFE) == (uchar)0xC0) | ((before == (uchar)0xE0) & (v < (uchar)0xA0)) |
		                  ((before == (uchar)0xF0) & (v < (uchar)0x90));
		char16 surrogate = (before == (uchar)0xED) & (v > (uchar)0x9F);
		char16 too_large = (v > (uchar)0xF4) | ((before == (uchar)0xF4) & (v > (uchar)0x8F));
		wrong |= (continues ^ must) | overlong | surrogate | too_large;
	}
	return !(as_ulong2(wrong).x | as_ulong2(wrong).y);
}
