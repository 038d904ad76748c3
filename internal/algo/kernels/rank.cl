// A key's rank is an unsigned number of KEY_BITS bits that sorts as Go's cmp.Compare sorts the key.
// Bits is the unsigned type of the key's size, and Rank is uint or ulong.

#define SIGN_BIT ((Rank)1 << (KEY_BITS - 1))
#define LAST_RANK (SIGN_BIT - 1 + SIGN_BIT)

INLINE Rank rank_of(Bits bits) {
#if defined(FLOAT_KEYS)
	// NaN comes first, and the two zeros are equal.
	Rank infinity = KEY_BITS == 32 ? 0x7f800000 : 0x7ff0000000000000, magnitude = bits & ~SIGN_BIT;
	Rank rank = bits & SIGN_BIT ? SIGN_BIT - magnitude : SIGN_BIT + magnitude;
	return magnitude > infinity ? 0 : rank;
#elif defined(SIGNED_KEYS)
	return bits ^ SIGN_BIT;
#else
	return bits;
#endif
}

// An Entry stands for the element at a position, so that sorting never moves large items.
typedef struct { Rank rank; uint position; } Entry;

// NO_ENTRY stands for an element that was dropped, and comes after all others.
#define NOWHERE UINT_MAX
#define NO_ENTRY ((Entry){LAST_RANK, NOWHERE})

// This is a macro because Mesa 22 crashes while it optimises the function.
#define precedes(a, b) ((a).rank < (b).rank || ((a).rank == (b).rank && (a).position < (b).position))
