// What code does with the bytes of strings. The generator defines __string, __Texts, __bytes_of and __mix first.
// A string that is not empty can be read in whole words past its end. An empty one must not be read at all.

#define __INLINE static inline __attribute__((always_inline))
#define __ONES 0x0101010101010101UL

#ifdef __VECTOR_LOADS
__INLINE ulong __word(global const uchar *s) { return as_ulong(vload8(0, s)); }
#else
// A CPU loads from any address at once, but its compiler may make many loads of vload.
typedef struct __attribute__((packed)) { ulong value; } __Word;
__INLINE ulong __word(global const uchar *s) { return ((global const __Word *)s)->value; }
#endif

// __first_bytes keeps the first n bytes of w, for n from 1 on.
__INLINE ulong __first_bytes(ulong w, uint n) { return n < 8 ? w & ~(~0UL << 8 * n) : w; }

// __zero_bytes counts those at the low end of w.
__INLINE uint __zero_bytes(ulong w) { return (uint)popcount((w - 1) & ~w) >> 3; }

__INLINE bool __same_bytes(global const uchar *a, global const uchar *b, uint n) {
	for (uint at = 0; at < n; at += 8)
		if (__first_bytes(__word(a + at) ^ __word(b + at), n - at)) return false;
	return true;
}

__INLINE int __string_equal(__Texts texts, __string a, __string b) {
	return a.Len == b.Len && __same_bytes(__bytes_of(texts, a), __bytes_of(texts, b), b.Len);
}

__INLINE int __string_has_prefix(__Texts texts, __string s, __string t) {
	return s.Len >= t.Len && __same_bytes(__bytes_of(texts, s), __bytes_of(texts, t), t.Len);
}

__INLINE int __string_has_suffix(__Texts texts, __string s, __string t) {
	return s.Len >= t.Len && __same_bytes(__bytes_of(texts, s) + (s.Len - t.Len), __bytes_of(texts, t), t.Len);
}

// __string_order is negative if a comes before b, and 0 if they are equal.
__INLINE int __string_order(__Texts texts, __string a, __string b) {
	global const uchar *p = __bytes_of(texts, a), *q = __bytes_of(texts, b);
	uint n = min(a.Len, b.Len);
	for (uint at = 0; at < n; at += 8) {
		ulong differences = __first_bytes(__word(p + at) ^ __word(q + at), n - at);
		if (differences) {
			uint first = at + __zero_bytes(differences);
			return p[first] - q[first];
		}
	}
	return (int)a.Len - (int)b.Len;
}

// __string_index tries 8 positions at once for t's first and last bytes, and compares the rest only where both fit.
__INLINE int __string_index(__Texts texts, __string s, __string t) {
	if (t.Len == 0) return 0;
	if (t.Len > s.Len) return -1;
	global const uchar *p = __bytes_of(texts, s), *q = __bytes_of(texts, t);
	uint last = s.Len - t.Len;
	ulong heads = q[0] * __ONES, tails = q[t.Len - 1] * __ONES;
	for (uint at = 0; at <= last; at += 8) {
		ulong misfits = (__word(p + at) ^ heads) | (__word(p + at + t.Len - 1) ^ tails);
		for (ulong fits = (misfits - __ONES) & ~misfits & __ONES << 7; fits; fits &= fits - 1) {
			uint found = at + __zero_bytes(fits);
			if (found <= last && __same_bytes(p + found, q, t.Len)) return found;
		}
	}
	return -1;
}

// __string_hash is that of a record.Table.
__INLINE ulong __string_hash(__Texts texts, __string s) {
	global const uchar *p = __bytes_of(texts, s);
	ulong hash = s.Len;
	for (uint at = 0; at < s.Len; at += 8) hash = __mix(hash, __first_bytes(__word(p + at), s.Len - at));
	return hash;
}
