// A JSON object that is all on one line. What no field takes is checked too.

#define MAX_DEPTH 63 // a bit for each level

INLINE uint skip_space(Text s, uint at) {
	while (s[at] <= ' ' && (s[at] == ' ' || s[at] == '\t' || s[at] == '\r')) at++;
	return at;
}

// skip_plain returns the position of the first quote, backslash or control character.
INLINE uint skip_plain(Text s, uint at) {
	for (;;) {
		uchar16 v = sixteen(s + at);
		uint lane = first_lane((v < (uchar)' ') | (v == (uchar)'"') | (v == (uchar)'\\'));
		at += lane;
		if (lane < 16) return at;
	}
}

#define NO_RUNE 0xFFFFFFFFu

// escaped_unit reads \uXXXX.
static uint escaped_unit(Text s) {
	uint unit = 0;
	bool valid = s[0] == '\\' && s[1] == 'u';
	for (int k = 2; k < 6; k++) {
		uint letter = (s[k] | 0x20) - 'a';
		valid &= is_digit(s[k]) || letter < 6;
		unit = unit << 4 | (is_digit(s[k]) ? s[k] - '0' : letter + 10);
	}
	return valid ? unit : NO_RUNE;
}

// escaped_rune reads the escape at s, and tells its length.
static uint escaped_rune(Text s, uint *length) {
	*length = 2;
	switch (s[1]) {
	case '"':
	case '\\':
	case '/': return s[1];
	case 'b': return '\b';
	case 'f': return '\f';
	case 'n': return '\n';
	case 'r': return '\r';
	case 't': return '\t';
	}
	*length = 6;
	uint high = escaped_unit(s);
	if (high - 0xD800 >= 0x800) return high;
	*length = 12;
	uint low = escaped_unit(s + 6);
	return high < 0xDC00 && low - 0xDC00 < 0x400 ? 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00) : NO_RUNE;
}

// unescape copies a string to the same position in spare, unless keep is false. It returns the
// position of the closing quote, and tells where the copy ends.
static uint unescape(Text s, uint at, global uchar *spare, bool keep, uint *copy_end) {
	uint end = at;
	while (s[at] != '"') {
		uint rune = s[at], length = 1, more = 0;
		if (rune < ' ') return 0;
		if (rune == '\\') {
			rune = escaped_rune(s + at, &length);
			if (rune == NO_RUNE) return 0;
			more = (rune >= 0x80) + (rune >= 0x800) + (rune >= 0x10000);
		}
		if (keep) {
			spare[end] = more ? 0xFF80 >> more | rune >> 6 * more : rune;
			for (uint k = 1; k <= more; k++) spare[end + k] = 0x80 | (rune >> 6 * (more - k) & 0x3F);
		}
		at += length;
		end += 1 + more;
	}
	*copy_end = end;
	return at;
}

// read_string starts after the opening quote. It sets the field at the given offset, if keep is true.
INLINE uint read_string(Line *l, uint first, bool keep, uint offset) {
	uint at = skip_plain(l->s, first), end = at, text = l->plan.text_id;
	if (l->s[at] != '"') {
		at = unescape(l->s, first, l->spare, keep, &end);
		if (!at) return 0;
		l->used_spare |= keep;
		text = l->plan.spare_id;
	}
	if (keep) set_string(l, offset, first, end - first, text);
	return at + 1;
}

// starts_number is false for a leading zero, which JSON forbids.
INLINE bool starts_number(Text s, uint at) {
	at += s[at] == '-';
	return is_digit(s[at]) && !(s[at] == '0' && is_digit(s[at + 1]));
}

INLINE uint skip_digits(Text s, uint at) {
	ulong ignored = 0;
	uint end = digits(s, at, &ignored);
	return end > at ? end : 0;
}

// skip_bare is for a number, true or false.
INLINE uint skip_bare(Text s, uint at) {
	if (first_bytes(word(s + at), 4) == TRUE_WORD) return at + 4;
	if (first_bytes(word(s + at), 5) == FALSE_WORD) return at + 5;
	if (!starts_number(s, at)) return 0;
	at = skip_digits(s, at + (s[at] == '-'));
	if (s[at] == '.') at = skip_digits(s, at + 1);
	if (at && (s[at] | 0x20) == 'e') at = skip_digits(s, at + 1 + (s[at + 1] == '-' || s[at + 1] == '+'));
	return at;
}

INLINE uint read_field(Line *l, global const Field *f, uint at) {
	Text s = l->s;
	uint quoted = s[at] == '"';
	if (f->valid) SET(uchar, l, f->valid, 1);
	if (f->kind == STRING) return quoted ? read_string(l, at + 1, true, f->at) : 0;
	if (!quoted && (f->kind == TIME || !(f->kind == BOOL ? skip_bare(s, at) : starts_number(s, at)))) return 0;
	at = read_value(l, f, at + quoted);
	if (!at || !quoted) return at;
	return s[at] == '"' ? at + 1 : 0;
}

#define UNKNOWN -1
#define UNSURE -2 // it may differ from a field's name only in the case of letters beyond ASCII

// look_up returns the field that a key names within an object, whose own index plus 1 is parent.
INLINE int look_up(Line *l, uint parent, Text key, uint length) {
	ulong start = lower_case(first_bytes(word(key), min(length, 8u)));
	for (uint slot = (start + length + (parent << 8)) * HASH >> 55;; slot++) {
		int index = PLANNED(ushort, l, l->plan.slots)[slot % SLOTS] - 1;
		if (index < 0) break;
		global const Field *f = PLANNED(Field, l, l->plan.fields) + index;
		global const ulong *name = PLANNED(ulong, l, f->name);
		bool same = (f->name_length == length) & (f->parent == parent) & (name[0] == start);
		for (uint k = 8; same && k < length; k += 8) same = name[k / 8] == lower_case(first_bytes(word(key + k), min(length - k, 8u)));
		if (same) return index;
	}
	for (uint k = 0; l->plan.has_foreign_names && k < length; k++) {
		if (key[k] >= 0x80) return UNSURE;
	}
	return UNKNOWN;
}

// read_key starts at the key's quote, and ends after the colon.
INLINE uint read_key(Line *l, uint at, bool is_ours, uint object, int *index) {
	Text s = l->s;
	uint key = at + 1;
	if (s[at] != '"') return 0;
	at = skip_plain(s, key);
	if (s[at] != '"') return 0;
	if (is_ours) *index = look_up(l, object, s + key, at - key);
	at = skip_space(s, at + 1);
	return s[at] == ':' && *index != UNSURE ? at + 1 : 0;
}

INLINE bool is_as_guessed(Text s, const Guess *g) {
	return !((word(s) & g->masks[0] ^ g->words[0]) | (word(s + 8) & g->masks[1] ^ g->words[1]));
}

INLINE void set_guess(Guess *g, Text s, uint length, int index) {
	g->masks[0] = first_bytes(~0UL, min(length, 8u));
	g->masks[1] = length > 16 ? 0 : first_bytes(~0UL, max(length, 8u) - 8);
	g->words[0] = word(s) & g->masks[0];
	g->words[1] = length > 16 ? 1 : word(s + 8) & g->masks[1]; // 1 never matches
	g->length = length;
	g->index = index;
}

#define WAS_SEEN(index) (seen[(index) / 64] >> (index) % 64 & 1)

INLINE bool lacks_field(Line *l, const ulong *seen) {
	for (uint k = 0; k < l->plan.field_count; k++) {
		global const Field *f = PLANNED(Field, l, l->plan.fields) + k;
		if (!WAS_SEEN(k) && !f->optional && (f->parent == 0 || WAS_SEEN(f->parent - 1))) return true;
	}
	return false;
}

INLINE uint read_line(Line *l, uint at) {
	Text s = l->s;
	global const Field *fields = PLANNED(Field, l, l->plan.fields);
	ulong seen[MAX_FIELDS / 64] = {0};
	uint unseen = l->plan.field_count;
	ulong arrays = 0;          // which of the open levels are arrays, the innermost lowest
	uint depth = 1, known = 1; // open levels, and how many of them are structs of ours
	uint object = 0;           // 1 + the field of the innermost such struct
	uint member = 0;           // of the outermost object
	bool just_opened = true;

	at = skip_space(s, at);
	if (s[at] != '{') return 0;
	clear_row(l);
	at++;
	while (depth > 0) {
		int index = UNKNOWN;
		bool guesses = depth == 1 && member < GUESSES;
		Guess *guess = l->guesses + (guesses ? member : 0);
		uint from = at;
		member += depth == 1;
		if (guesses && member <= l->guessed && is_as_guessed(s + at, guess)) {
			index = guess->index;
			at += guess->length;
		} else {
			at = skip_space(s, at);
			if (s[at] == (arrays & 1 ? ']' : '}')) {
				if (depth == known && object) object = fields[object - 1].parent;
				known -= depth == known;
				depth--;
				arrays >>= 1;
				just_opened = false;
				at++;
				continue;
			}
			if (!just_opened && s[at] != ',') return 0;
			at = skip_space(s, at + !just_opened);
			if (!(arrays & 1)) at = read_key(l, at, depth == known, object, &index);
			if (!at) return 0;
			if (guesses) {
				set_guess(guess, s + from, at - from, index);
				l->guessed = max(l->guessed, member);
			}
		}
		at = skip_space(s, at);
		just_opened = (s[at] | 0x20) == '{'; // or [
		if (s[at] == 'n') {
			if (first_bytes(word(s + at), 4) != NULL_WORD || index >= 0 && WAS_SEEN(index)) return 0;
			at += 4;
			continue;
		}
		if (index >= 0) {
			if (WAS_SEEN(index)) return 0;
			seen[index / 64] |= 1UL << index % 64;
			unseen--;
		}
		if (just_opened) {
			if (depth == MAX_DEPTH || index >= 0 && (fields[index].kind != OBJECT || s[at] != '{')) return 0;
			if (index >= 0) object = index + 1;
			known += index >= 0;
			depth++;
			arrays = arrays << 1 | (s[at] == '[');
			at++;
		} else if (index >= 0) {
			at = read_field(l, fields + index, at);
		} else {
			at = s[at] == '"' ? read_string(l, at + 1, false, 0) : skip_bare(s, at);
		}
		if (!at) return 0;
	}
	if (unseen > 0 && lacks_field(l, seen)) return 0;
	at = skip_space(s, at);
	if (l->plan.in_array) {
		if (s[at] != ',') return 0;
		at = skip_space(s, at + 1);
	}
	return s[at] == '\n' ? at + 1 : 0;
}
