// The totals that a group keeps. A number arrives as 64 bits, and its class says how to read them: signed, unsigned or float.
// None needs doubles.

#define RARELY(condition) __builtin_expect(condition, 0)
#define SIGN (1UL << 63)
#define FRACTION ((1UL << 52) - 1)
#define INFINITE (0x7FFUL << 52)

// widened returns the bits of the double that equals x.
INLINE ulong widened(float x) {
#ifdef FAST_DOUBLES
	return as_ulong((double)x);
#else
	ulong sign = (ulong)(as_uint(x) >> 31) << 63;
	uint magnitude = as_uint(x) & INT_MAX, shift = max(clz(magnitude), 8u) - 8; // which makes a denormal normal
	ulong bias = magnitude >= 0x7F800000 ? 0x700 : 0x380 - shift;
	return magnitude ? sign | (((ulong)magnitude << (29 + shift)) + (bias << 52)) : sign;
#endif
}

INLINE bool is_nan(ulong bits) { return (bits & ~SIGN) > INFINITE; }

// A rank is a ulong that sorts as the number does. No float but a NaN has the least or the greatest.
INLINE ulong rank_signed(ulong bits) { return bits ^ SIGN; }
INLINE ulong rank_unsigned(ulong bits) { return bits; }
INLINE ulong rank_float(ulong bits) { return bits ^ ((ulong)((long)bits >> 63) | SIGN); }

// A value_rank is the same for -0 and 0.
#define value_rank_signed rank_signed
#define value_rank_unsigned rank_unsigned
INLINE ulong value_rank_float(ulong bits) { return rank_float(bits == SIGN ? 0 : bits); }

// Extremes are the greatest rank and the greatest complement of one, with their first bits flipped: so they compare as
// longs, which a CPU does for both at once. For none they are LONG_MIN.
// Those of floats have FRACTION added, which wraps the NaNs that would be greatest around to the least.
typedef struct { long greatest, least; } Extremes;

INLINE Extremes extremes(bool valid, long2 ranks) { return valid ? (Extremes){ranks.x, ranks.y} : (Extremes){LONG_MIN, LONG_MIN}; }

INLINE void add_extremes(global Extremes *a, Extremes b) {
	long2 old = (long2)(a->greatest, a->least), fresh = (long2)(b.greatest, b.least);
	*a = extremes(true, fresh > old ? fresh : old);
}

INLINE long2 ranks_signed(ulong bits) { return (long2)bits ^ (long2)(0, -1); }
INLINE long2 ranks_unsigned(ulong bits) { return ranks_signed(bits ^ SIGN); }

INLINE long2 ranks_float(ulong bits) {
	long2 both = bits;
	return as_long2(as_ulong2(both ^ ((both < 0) & LONG_MAX) ^ (long2)(0, -1)) + FRACTION);
}

// A Whole is an integer of 128 bits.
typedef struct { ulong low; long high; } Whole;

INLINE Whole sum_signed(ulong bits) { return (Whole){bits, (long)bits >> 63}; }
INLINE Whole sum_unsigned(ulong bits) { return (Whole){bits, 0}; }

INLINE Whole add_wholes(Whole a, Whole b) {
	ulong low = a.low + b.low;
	return (Whole){low, a.high + b.high + (low < b.low)};
}

// A Real is a sum of floats: a Whole that has SPARE_BITS below the last place of the largest of them, whose exponent it keeps.
// So an addition loses less than 2^-78 of that one, and mostly nothing. The bits above leave room for 2^48 of them.
//
// With an exponent of 0 it has a form that is quicker on a CPU, for what cannot overflow: a double, and what rounding has taken from that.
// No sum of float32s overflows, so sum_single takes them all.
typedef struct { Whole digits; uint exponent, specials; } Real;

INLINE Real real_of(ulong bits) {
	uint exponent = bits >> 52 & 0x7FF, specials = 0;
	long sign = (long)bits >> 63, digits = (((bits & FRACTION) | (ulong)(exponent != 0) << 52) ^ sign) - sign;
	if (exponent == 0x7FF) specials = (is_nan(bits) | !sign ? HAS_PLUS_INFINITY : 0) | (is_nan(bits) | sign ? HAS_MINUS_INFINITY : 0);
	return (Real){{(ulong)digits << SPARE_BITS, digits >> (64 - SPARE_BITS)}, exponent + (exponent == 0), specials};
}

INLINE Real add_digits(Real a, Real b) {
	if (b.exponent > a.exponent) {
		Real larger = b;
		b = a;
		a = larger;
	}
	uint shift = a.exponent - b.exponent;
	if (shift > 63) b.digits = shift > 127 ? (Whole){0, 0} : sum_signed(b.digits.high);
	shift &= 63;
	Whole aligned = {b.digits.low >> shift | (ulong)b.digits.high << 1 << (63 - shift), b.digits.high >> shift};
	return (Real){add_wholes(a.digits, aligned), a.exponent, a.specials | b.specials};
}

// What rounding has taken from an infinity is NaN, and does not count.
INLINE Real in_digits(Real r) {
	return r.exponent ? r : add_digits(real_of(r.digits.low), real_of((r.digits.low & INFINITE) == INFINITE ? 0 : r.digits.high));
}

#ifdef FAST_DOUBLES
INLINE Real sum_single(ulong bits) { return (Real){{bits, SIGN}, 0, 0}; }
INLINE Real sum_float(ulong bits) { return RARELY((bits & ~SIGN) >= as_ulong(0x1p960)) ? real_of(bits) : sum_single(bits); }

INLINE void add_real(global Real *a, Real b) {
	if (RARELY(a->exponent | b.exponent)) {
		*a = add_digits(in_digits(*a), in_digits(b));
		return;
	}
	double x = as_double(a->digits.low), y = as_double(b.digits.low), sum = x + y, of_y = sum - x;
	a->digits.low = as_ulong(sum);
	a->digits.high = as_long(as_double(a->digits.high) + (as_double(b.digits.high) + ((x - (sum - of_y)) + (y - of_y))));
}

// A double has the digits to spare for a batch of float32s.
INLINE void add_single(bool in_batch, global Real *a, Real b) {
	if (in_batch) a->digits.low = as_ulong(as_double(a->digits.low) + as_double(b.digits.low));
	else add_real(a, b);
}
#else
#define add_single(in_batch, a, b) add_real(a, b)
#define sum_single real_of
#define sum_float real_of
#define add_real(a, b) *(a) = add_digits(*(a), b)
#endif

// A Turn says which record Last takes: that with the greatest rank, and then the greatest place.
typedef struct { ulong rank, place; } Turn;

INLINE Turn turn_of(bool has_rank, ulong rank, long position) { return (Turn){has_rank ? rank : 0, (ulong)has_rank << 63 | position}; }
INLINE bool is_later(Turn a, Turn b) { return a.rank > b.rank || (a.rank == b.rank && a.place > b.place); }

// Last and Fold keep a value of any type in an array of uints, which is laid out alike on every device.
// The comma drops the address space from the type.
#define PUT(words, x) { \
	union { __typeof__(((void)0, x)) value; uint word[sizeof(words) / 4]; } held = {.word = {0}}; \
	held.value = x; \
	for (int k = 0; k < sizeof(words) / 4; k++) words[k] = held.word[k]; \
}
#define GET(type, words) ({ \
	union { type value; uint word[sizeof(words) / 4]; } held; \
	for (int k = 0; k < sizeof(words) / 4; k++) held.word[k] = words[k]; \
	held.value; \
})

// A bucket holds the numbers that have the same sign, exponent and first BUCKET_BITS of fraction. Buckets sort as those do.
INLINE uint bucket_of(bool negative, ulong magnitude, int exponent) {
	uint zeros = clz(magnitude);
	uint steps = (exponent + 63 - zeros + BUCKET_BIAS) << BUCKET_BITS | (uint)(magnitude << zeros << 1 >> (64 - BUCKET_BITS));
	return !magnitude ? ZERO_BUCKET : negative ? ZERO_BUCKET - steps : ZERO_BUCKET + steps;
}

INLINE uint bucket_signed(ulong bits) { return bucket_of(bits >> 63, bits >> 63 ? -bits : bits, 0); }
INLINE uint bucket_unsigned(ulong bits) { return bucket_of(false, bits, 0); }

INLINE uint bucket_float(ulong bits) {
	int exponent = bits >> 52 & 0x7FF;
	return bucket_of(bits >> 63, (bits & FRACTION) | (ulong)(exponent != 0) << 52, max(exponent, 1) - 1075);
}
