// Numbers, booleans and times, in their common forms.

constant ulong TENS[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

#define MAX_DIGITS 19 // that a ulong is sure to hold

INLINE bool is_digit(uint c) { return c - '0' < 10; }

// These two take eight bytes from which '0' has been taken.

INLINE ulong other_than_digits(ulong w) { return ((w & ~HIGHS) + ONES * (0x80 - 10) | w) & HIGHS; }

INLINE uint value_of_digits(ulong w, uint n) {
	w = w << (32 - 4 * n) << (32 - 4 * n);
	w = (w * 10 + (w >> 8)) & 0x00FF00FF00FF00FFUL;
	w = (w * 100 + (w >> 16)) & 0x0000FFFF0000FFFFUL;
	return w * 10000 + (w >> 32);
}

// digits appends any to value, eight at a time.
INLINE uint digits(Text s, uint at, ulong *value) {
	uint n = 8;
#pragma nounroll
	while (n == 8) {
		ulong w = word(s + at) ^ ONES * '0';
		n = zero_bytes(other_than_digits(w));
		*value = *value * TENS[n] + value_of_digits(w, n);
		at += n;
	}
	return at;
}

// number is digits for a value that is zero. Most have fewer than eight.
INLINE uint number(Text s, uint at, ulong *value) {
	ulong w = word(s + at) ^ ONES * '0';
	uint n = zero_bytes(other_than_digits(w));
	*value = value_of_digits(w, n);
	return RARELY(n == 8) ? digits(s, at + 8, value) : at + n;
}

INLINE uint read_integer(Line *l, global const Field *f, uint at) {
	uint negative = l->s[at] == '-', first = at + negative;
	ulong value = 0;
	at = number(l->s, first, &value);
	ulong most = ~0UL >> (64 - 8 * f->size);
	if (f->kind == INT) most = most / 2 + negative;
	if ((at - first - 1 >= MAX_DIGITS) | (value > most) | (negative & (f->kind == UINT))) return 0;
	if (l->s[at] == l->plan.mark && l->s[at + 1] == '0') at += 2; // as in 5.0; more zeros end the line's chances
	value = negative ? -value : value;
	switch (f->size) {
	case 8: SET(ulong, l, f->at, value); break;
	case 4: SET(uint, l, f->at, value); break;
	case 2: SET(ushort, l, f->at, value); break;
	default: SET(uchar, l, f->at, value);
	}
	return at;
}

// nearest returns the bits of the float nearest to w·10^q, by Eisel and Lemire's method, which needs no doubles.
// The float has the given bits of fraction and of exponent. It returns 0 unless that is a normal number.
INLINE ulong nearest(Line *l, ulong w, int q, int fraction, int exponent) {
	if (q < LEAST_POWER || q > GREATEST_POWER) return 0;
	int zeros = clz(w);
	w <<= zeros;
	global const ulong *five = PLANNED(ulong, l, l->plan.powers) + 2 * (q - LEAST_POWER);
	ulong high = mul_hi(w, five[0]), low = w * five[0], unsure = ~0UL >> (fraction + 3);
	if ((high & unsure) == unsure) {
		ulong more = mul_hi(w, five[1]);
		low += more;
		high += low < more;
	}
	int top = high >> 63, shift = top + 61 - fraction, bias = (1 << (exponent - 1)) - 1;
	int power = (217706 * q >> 16) + 63 + top - zeros + bias; // 217706/65536 is log2(10)
	ulong m = high >> shift;
	bool may_tie = fraction == 52 ? q >= -4 && q <= 23 : q >= -17 && q <= 10;
	if (may_tie & (low <= 1) & ((m & 3) == 1) & (m << shift == high)) m--;
	// The leading bit adds one to the exponent, and so does a rounding that carries.
	ulong bits = ((ulong)(power - 1) << fraction) + ((m + 1) >> 1);
	return power > 0 && power <= 2 * bias && bits >> fraction <= 2 * bias ? bits : 0;
}

// decimal reads digits that may have a mark among them. They are w·10^q.
INLINE uint decimal(Text s, uint first, uint mark, ulong *w, int *q) {
	ulong start = word(s + first) ^ ONES * '0', others = other_than_digits(start);
	uint point = zero_bytes(others), end = zero_bytes(others & (others - 1));
	if ((end < 8) & (point > 0) & (end > point + 1) && s[first + point] == mark) { // it is all in one word
		ulong before = (others ^ (others - 1)) >> 8;
		*w = value_of_digits(start & before | start >> 8 & ~before, end - 1);
		*q = point + 1 - end;
		return first + end;
	}
	uint at = digits(s, first, w);
	int count = at - first;
	if (count == 0) return 0;
	if (s[at] == mark) {
		uint fraction = at + 1;
		at = digits(s, fraction, w);
		if (at == fraction) return 0;
		*q = fraction - at;
		count -= *q;
	}
	for (uint k = first; count > MAX_DIGITS; k++) {
		if (s[k] != '0' && is_digit(s[k]) || k == at) return 0;
		count -= s[k] == '0';
	}
	return at;
}

// float_bits is nearest for a float of the given size.
INLINE ulong float_bits(Line *l, ulong w, int q, uint size) {
#ifdef FAST_DOUBLES
	// Both operands are exact, so the quotient is the nearest. That holds after rounding it to a float too, if they are floats.
	if ((uint)-q < 10 && w < (size == 8 ? 1UL << 53 : 1 << 24)) {
		double x = (double)(long)w / (int)TENS[-q];
		return size == 8 ? as_ulong(x) : as_uint((float)x);
	}
#endif
	return size == 8 ? nearest(l, w, q, 52, 11) : nearest(l, w, q, 23, 8);
}

INLINE uint read_float(Line *l, global const Field *f, uint at) {
	Text s = l->s;
	ulong negative = s[at] == '-', w = 0;
	int q = 0;
	at = decimal(s, at + negative, l->plan.mark, &w, &q);
	if (!at) return 0;
	if ((s[at] | 0x20) == 'e') {
		bool down = s[at + 1] == '-';
		uint start = at + 1 + (down | (s[at + 1] == '+'));
		ulong e = 0;
		at = digits(s, start, &e);
		if (at - start - 1 >= 4) return 0;
		q += down ? -(int)e : (int)e;
	}
	ulong bits = 0;
	if (w != 0) {
		bits = float_bits(l, w, q, f->size);
		if (bits == 0) return 0;
	}
	if (f->size == 8) {
		SET(ulong, l, f->at, bits | negative << 63);
	} else {
		SET(uint, l, f->at, bits | negative << 31);
	}
	return at;
}

#define SPELL(a, b, c, d, e) ((a) | (b) << 8 | (c) << 16 | (ulong)(d) << 24 | (ulong)(e) << 32)
#define TRUE_WORD SPELL('t', 'r', 'u', 'e', 0)
#define FALSE_WORD SPELL('f', 'a', 'l', 's', 'e')
#define NULL_WORD SPELL('n', 'u', 'l', 'l', 0)

INLINE uint read_bool(Line *l, global const Field *f, uint at) {
	ulong w = lower_case(word(l->s + at));
	uchar c = w;
	bool is_true = c == 't' || c == '1' || first_bytes(w, 3) == SPELL('y', 'e', 's', 0, 0);
	bool is_false = c == 'f' || c == '0' || first_bytes(w, 2) == SPELL('n', 'o', 0, 0, 0);
	if (!is_true && !is_false) return 0;
	SET(uchar, l, f->at, is_true);
	return at + (first_bytes(w, 5) == FALSE_WORD ? 5 : first_bytes(w, 4) == TRUE_WORD ? 4 : c == 'y' ? 3 : c == 'n' ? 2 : 1);
}

// two returns the value of two digits, or over 99 if they are none.
INLINE uint two(Text s) {
	uint tens = s[0] - '0', units = s[1] - '0';
	return (tens < 10) & (units < 10) ? 10 * tens + units : 10000;
}

// fraction reads the digits after a point, as a whole number of the given places.
INLINE uint fraction(Text s, uint at, uint places, ulong *value) {
	uint end = number(s, at, value);
	if (end - at - 1 >= places) return 0;
	*value *= TENS[places - (end - at)];
	return end;
}

// read_zone adds the zone's offset to seconds.
INLINE uint read_zone(Line *l, uint at, long *seconds) {
	Text s = l->s;
	if (s[at] == 'Z') return at + 1;
	if (first_bytes(word(s + at), 4) == SPELL(' ', 'U', 'T', 'C', 0)) return at + 4;
	if (s[at] != '+' && s[at] != '-') return l->plan.is_utc ? at : 0;
	uint hours = two(s + at + 1), minutes = 0, end = at + 3;
	if (s[end] == ':' || is_digit(s[end])) {
		end += 2 + (s[end] == ':');
		minutes = two(s + end - 2);
	}
	int offset = (hours * 60 + minutes) * 60;
	*seconds += s[at] == '-' ? offset : -offset;
	return hours < 24 && minutes < 60 ? end : 0;
}

#define NO_TIME LONG_MIN

// date returns the seconds up to 2006-01-02.
INLINE long date(Text s) {
	uint year = two(s) * 100 + two(s + 2), month = two(s + 5), day = two(s + 8);
	bool leaps = (year % 4 == 0) & (year % 100 != 0 | year == 2000);
	uint last_day = month == 2 ? 28 + leaps : 30 + ((month ^ month >> 3) & 1);
	if ((s[4] != '-' & s[4] != '/') | (s[7] != s[4]) | (year - 1678 > 2261 - 1678) | (month - 1 >= 12) | (day - 1 >= last_day))
		return NO_TIME;

	// Counted from March, a year has its leap day at its end.
	year -= month < 3;
	uint in_year = (153 * (month < 3 ? month + 9 : month - 3) + 2) / 5 + day - 1;
	return ((long)(365 * year + year / 4 - year / 100 + year / 400 + in_year) - 719468) * 86400;
}

INLINE uint read_time(Line *l, global const Field *f, uint at) {
	Text s = l->s + at;
	if ((word(s) != l->minute[0]) | (word(s + 8) != l->minute[1]) | (l->minute_seconds == NO_TIME)) {
		long midnight = date(s);
		if (midnight == NO_TIME) return 0;
		if (s[10] != 'T' && s[10] != ' ' || !is_digit(s[11])) {
			SET(long, l, f->at, midnight * 1000000000);
			return l->plan.is_utc ? at + 10 : 0;
		}
		uint hours = two(s + 11), minutes = two(s + 14);
		if ((s[13] != ':') | (hours > 23) | (minutes > 59)) return 0;
		l->minute[0] = word(s);
		l->minute[1] = word(s + 8);
		l->minute_seconds = midnight + (hours * 60 + minutes) * 60;
	}
	long seconds = l->minute_seconds;
	ulong nanoseconds = 0;
	at += 16;
	if (s[16] == ':') {
		if (two(s + 17) > 59) return 0;
		seconds += two(s + 17);
		at = s[19] == '.' ? fraction(l->s, at + 4, 9, &nanoseconds) : at + 3;
	}
	if (at) at = read_zone(l, at, &seconds);
	SET(long, l, f->at, seconds * 1000000000 + nanoseconds);
	return at;
}

INLINE uint read_unix_time(Line *l, global const Field *f, uint at) {
	ulong whole = 0, part = 0, unit = TENS[f->places];
	uint end = digits(l->s, at, &whole);
	if (end - at - 1 >= MAX_DIGITS - f->places || whole * unit >= LONG_MAX - unit) return 0;
	if (l->s[end] == l->plan.mark) end = fraction(l->s, end + 1, f->places, &part);
	SET(long, l, f->at, whole * unit + part);
	return end;
}

// read_value is for all but strings. The caller checks what follows.
INLINE uint read_value(Line *l, global const Field *f, uint at) {
	switch (f->kind) {
	case INT:
	case UINT: return read_integer(l, f, at);
	case FLOAT: return read_float(l, f, at);
	case BOOL: return read_bool(l, f, at);
	case TIME: return read_time(l, f, at);
	case UNIX_TIME: return read_unix_time(l, f, at);
	}
	return 0;
}
