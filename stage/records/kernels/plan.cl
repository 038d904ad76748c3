// What the host tells the kernels. One program serves every struct, header and option. plan.go has the same layout.

typedef struct {
	uint kind, size; // of a number, in bytes
	uint at, valid;  // offsets in the row; valid is 0 unless it is a sql.Null
	uint optional;
	uint places;     // of a time that is a number: the decimal places that make it nanoseconds
	uint parent, name, name_length;
	uint padding;
} Field;

typedef struct {
	uint row_size, zero_row; // zero_row, the names and the tables below are offsets in the plan, in bytes
	uint zero_size;          // 0 if a good line sets all of its row that anybody sees
	uint fields, field_count; // in CSV, one for each column
	uint slots;              // JSON: a hash table of 1 + a field's index
	uint longest;            // line, with its end
	uint text_id, spare_id;
	uint separator, drops_space, pad, mark;
	uint is_utc, in_array, has_foreign_names;
	uint powers;             // of five
} Plan;

// JSON's lines mostly have the same keys in the same order. A Guess is the bytes that last led up to the value of a
// member, and the field that they named. On a GPU a work-item has only one line, and so nothing to guess from.
typedef struct {
	ulong words[2], masks[2];
	uint length;
	int index;
} Guess;

#ifdef GPU
#define GUESSES 0
#else
#define GUESSES 32
#endif

// A Line is a line that is being read.
typedef struct {
	Text s;
	global const uchar *plan_bytes;
	global uchar *row;
	global uchar *spare; // for strings with escapes, each at its own position
	Plan plan;
	bool used_spare;
	Guess *guesses;
	uint guessed; // how many are set
	ulong minute[2]; // the last time's text as far as its minute, which a log repeats
	long minute_seconds;
} Line;

#define PLANNED(type, l, offset) ((global const type *)((l)->plan_bytes + (offset)))
#define SET(type, l, offset, value) (*(global type *)((l)->row + (offset)) = (value))

INLINE void set_string(Line *l, uint offset, uint at, uint length, uint text) {
	SET(uint, l, offset, at);
	SET(uint, l, offset + 4, length);
	SET(uint, l, offset + 8, text);
}

INLINE void clear_row(Line *l) {
	uint size = l->plan.zero_size;
	if (size % 8 == 0) {
#pragma nounroll
		for (uint k = 0; k < size; k += 8) SET(ulong, l, k, *PLANNED(ulong, l, l->plan.zero_row + k));
	} else {
#pragma nounroll
		for (uint k = 0; k < size; k++) SET(uchar, l, k, *PLANNED(uchar, l, l->plan.zero_row + k));
	}
}
