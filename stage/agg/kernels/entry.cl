// An Entry is the keys of a group and its Totals. design.go declares both, and defines:
//
//	SET_ENTRY            statements that set e from the parts of the record at position i, given its pane
//	JOIN                 statements that add the Totals b to *a
//	EACH_TAIL(DO)        the tails of the keys
//	EACH_STRING(DO)      those, and the strings among the Totals
//	EACH_SKETCH(DO)      for the Quantiles: a sketch's number, whether the record counts in it, and its bucket
//	EACH_REAL(DO)        the sums of floats
//	TIME                 the record's, if there is a Window
//
// A string is three uints, as in a row. Text 0 is the table's own, in which At counts words.

#define STRING_OF(s) ((__string){(s)[0], (s)[1], (s)[2]})
#define WORDS_OF(s) (((s)[1] + 7) / 8)

INLINE global const uchar *bytes_of(__Texts texts, global const ulong *own, __string s) {
	return s.Text ? __bytes_of(texts, s) : (global const uchar *)(own + s.At);
}

// set_string_key puts the first HEAD bytes of s in two words, so that most keys are compared and kept without any text.
// The last byte is 0 for a null, and else 1 + the length, up to HEAD + 1. Any further bytes are the tail.
INLINE void set_string_key(__Texts texts, global const void *anything, bool valid, __string s, ulong *words, uint *tail) {
	global const uchar *bytes = s.Len ? __bytes_of(texts, s) : anything;
	uint low = min(s.Len, 8u), head = min(s.Len, (uint)HEAD);
	words[0] = __word(bytes) & ~(~0UL << 4 * low << 4 * low);
	words[1] = (__word(bytes + 8) & ~(~0UL << 8 * (head - low))) | (ulong)(valid + min(s.Len, HEAD + 1u)) << 56;
	tail[0] = s.At + HEAD;
	tail[1] = s.Len - head;
	tail[2] = s.Text;
	tail[3] = 0;
}

// entry_of returns the entry of a group that has just this record, but for its hash. Anything is some memory of 16 bytes.
#define entry_of(pane_of_record, anything_) ({ \
	Entry e; \
	ulong pane = pane_of_record; \
	global const void *anything = anything_; \
	SET_ENTRY \
	e; \
})

// mix takes two odd secrets. With one product, or with known ones, keys could be made to collide whatever the seed.
// So a quick hash is only for where collisions cost little.
INLINE ulong mix(bool quick, ulong hash, ulong word, ulong2 secrets) {
	if (quick) return __mix(hash, word);
	hash = (hash ^ word) * secrets.x;
	return (hash ^ hash >> 32) * secrets.y;
}
#define SECRETS ((ulong2)(secret0, secret1))

INLINE ulong mix_tail(bool quick, ulong hash, global const uchar *bytes, uint length, ulong2 secrets) {
	for (uint at = 0; at < length; at += 8) hash = mix(quick, hash + length, __first_bytes(__word(bytes + at), length - at), secrets);
	return hash;
}

// hash_in takes the table's text if the tails lie in that, and else 0.
INLINE ulong hash_in(bool quick, __Texts texts, global const ulong *own, const Entry *e, ulong2 secrets) {
	ulong hash = secrets.y;
#pragma unroll
	for (int k = 0; k < KEY_WORDS; k++) hash = mix(quick, hash, e->key[k], secrets);
#define MIX_TAIL(s)  \
	hash = mix_tail(quick, hash, own ? bytes_of(texts, own, STRING_OF(e->s)) : __bytes_of(texts, STRING_OF(e->s)), e->s[1], secrets);
	EACH_TAIL(MIX_TAIL)
	return hash;
}
#define hash_of(quick, texts, e, secrets) hash_in(quick, texts, 0, e, secrets)

INLINE bool same_keys(__Texts texts, global const ulong *own, global const Entry *a, const Entry *b) {
	ulong differences = 0;
#pragma unroll
	for (int k = 0; k < KEY_WORDS; k++) differences |= a->key[k] ^ b->key[k];
#define SAME_TAIL(s)  \
	&& a->s[1] == b->s[1] && __same_bytes(bytes_of(texts, own, STRING_OF(a->s)), __bytes_of(texts, STRING_OF(b->s)), b->s[1])
	return !differences EACH_TAIL(SAME_TAIL);
}

// join_record is join where a has no more than a batch's records, and b has one.
INLINE void join_totals(OP_PARAMS, bool in_batch, global Totals *a, Totals b) { JOIN }
#define join(a, b) join_totals(OP_ARGS, false, &(a), b)
#define join_record(a, b) join_totals(OP_ARGS, true, &(a), b)

INLINE uint text_words(global const Entry *e) {
#define ADD_WORDS(s) + WORDS_OF(e->s)
	return 0 EACH_STRING(ADD_WORDS);
}

INLINE uint slot_of(ulong hash, uint slots) { return (hash >> 32) * slots >> 32; }
INLINE uint next_slot(uint slot, uint slots) { return slot + 1 < slots ? slot + 1 : 0; }
