// The table that lasts from chunk to chunk. Its entries lie in the order of their arrival, and each has a slot.
//
// Partials join it in two launches, with 32-bit atomics and without any waiting. In link, each finds the slot for its keys, or
// claims one by writing its own index there, and adds itself to that slot's list. In admit, one work-item folds each list.
//
// Every loop must also end if all that it reads is 0. Rusticl 22 runs it so in the lanes that have no work-item.

typedef struct { uint owner, list; } Slot; // 1 + the index of an entry, or CLAIMED and that of a partial; 1 + that of a partial
typedef struct { uint slot, next; } Link;  // next is as Slot.list
typedef struct { uint entries, text, pairs; } Counts;

#define CLAIMED 0x80000000u
#define UNLINKED UINT_MAX

// With a tile of less than all the partials, the slots are empty, and each tile of them has so many of its own.
kernel void link(PARAMS, uint block, uint tile, uint slot_count, SOURCE(blocks), SOURCE(partials), SOURCE(entries), SOURCE(text),
                 TARGET(slots), TARGET(links), EACH) {
	GUARD();
	VIEW(const Block, blocks);
	VIEW(const Entry, partials);
	VIEW(const Entry, entries);
	VIEW(const ulong, text);
	VIEW(Slot, slots);
	VIEW(Link, links);
	FOR_PARTIALS(i) {
		Entry partial = partials[i];
		if (partial.totals.count == 0) {
			links[i].next = UNLINKED;
			continue;
		}
		uint first = i / tile * slot_count, slot = slot_of(partial.hash, slot_count);
		for (;;) {
			uint owner = atomic_cmpxchg(&slots[first + slot].owner, 0, CLAIMED | i);
			if (!owner) break;
			global const Entry *other = owner & CLAIMED ? partials + (owner - CLAIMED) : entries + (owner - 1);
			if (other->hash == partial.hash && same_keys(TEXTS, text, other, &partial)) break;
			slot = next_slot(slot, slot_count);
		}
		links[i] = (Link){first + slot, atomic_xchg(&slots[first + slot].list, i + 1)};
	}
	CHECK_LOOPS();
}

// fold_list folds a list into its last partial, and leaves the others with a count of 0.
INLINE void fold_list(OP_PARAMS, global Entry *partials, global const Link *links, uint list, uint last) {
	for (; links[list - 1].next != 0; list = links[list - 1].next) {
		join(partials[last].totals, partials[list - 1].totals);
		partials[list - 1].totals.count = 0;
	}
}

#ifdef GPU
// fold_tiles follows link for ever larger tiles, so that no list gets long however many records have the same keys.
kernel void fold_tiles(PARAMS, OP_PARAMS, SOURCE(slots), SOURCE(links), TARGET(partials), EACH) {
	GUARD();
	VIEW(const Slot, slots);
	VIEW(const Link, links);
	VIEW(Entry, partials);
	uint i = get_global_id(0);
	if (links[i].next == 0) fold_list(OP_ARGS, partials, links, slots[links[i].slot].list, i);
	CHECK_LOOPS();
}
#endif

// keep copies a string to the table's own text, unless it is there.
INLINE void keep(__Texts texts, global uint *s, global ulong *text, global Counts *counts) {
	if (s[1] == 0 || s[2] == 0) return;
	global const uchar *bytes = __bytes_of(texts, STRING_OF(s));
	uint at = atomic_add(&counts->text, WORDS_OF(s));
	for (uint k = 0; k < WORDS_OF(s); k++) text[at + k] = __first_bytes(__word(bytes + 8 * k), s[1] - 8 * k);
	s[0] = at;
	s[2] = 0;
}

kernel void admit(PARAMS, OP_PARAMS, uint block, SOURCE(blocks), SOURCE(links), TARGET(partials), TARGET(entries), TARGET(text),
                  TARGET(slots), TARGET(counts), EACH) {
	GUARD();
	VIEW(const Block, blocks);
	VIEW(const Link, links);
	VIEW(Entry, partials);
	VIEW(Entry, entries);
	VIEW(ulong, text);
	VIEW(Slot, slots);
	VIEW(Counts, counts);
	FOR_PARTIALS(i) {
		if (links[i].next != 0) continue;
		Slot slot = slots[links[i].slot];
		fold_list(OP_ARGS, partials, links, slot.list, i);
		if (slot.owner & CLAIMED || !slot.owner) { // it has none if llvmpipe has cut the search short
			slot.owner = 1 + atomic_inc(&counts->entries);
			entries[slot.owner - 1] = partials[i];
		} else {
			join(entries[slot.owner - 1].totals, partials[i].totals);
		}
		global Entry *e = entries + slot.owner - 1;
#define KEEP(s) keep(TEXTS, e->s, text, counts);
		EACH_STRING(KEEP)
		slots[links[i].slot] = (Slot){slot.owner, 0};
	}
	CHECK_LOOPS();
}

// The entries of some panes are copied to a new table: to grow it, to drop what has closed, or to read what is closing.
// Each work-item has a stretch of entries, and counts them first, so that it needs few atomics.

#define FOR_STRETCH(i) for (uint i = get_global_id(0) * stretch, end = min(i + stretch, length); i < end; i++)
#define IS_WANTED(e) (PANE(e) >= from && PANE(e) < to)

INLINE uint2 take_room(uint length, uint stretch, ulong from, ulong to, global const Entry *entries, global Counts *counts) {
	uint2 room = 0;
	FOR_STRETCH(i) {
		if (IS_WANTED(entries + i)) room += (uint2)(1, text_words(entries + i));
	}
	return room.x ? (uint2)(atomic_add(&counts->entries, room.x), atomic_add(&counts->text, room.y)) : room;
}

kernel void measure(uint length, uint stretch, ulong from, ulong to, SOURCE(entries), TARGET(counts), EACH) {
	GUARD();
	VIEW(const Entry, entries);
	VIEW(Counts, counts);
	take_room(length, stretch, from, to, entries, counts);
}

// move notes in moved where each entry has gone, as Slot.owner does. With no slots, the new table is only for reading.
kernel void move(PARAMS, uint length, uint stretch, uint slot_count, ulong from, ulong to, SOURCE(old), SOURCE(old_text), TARGET(moved),
                 TARGET(entries), TARGET(text), TARGET(slots), TARGET(counts), EACH) {
	GUARD();
	VIEW(const Entry, old);
	VIEW(const ulong, old_text);
	VIEW(uint, moved);
	VIEW(Entry, entries);
	VIEW(ulong, text);
	VIEW(Slot, slots);
	VIEW(Counts, counts);
	uint2 at = take_room(length, stretch, from, to, old, counts);
	FOR_STRETCH(i) {
		moved[i] = 0;
		if (!IS_WANTED(old + i)) continue;
		global Entry *e = entries + at.x;
		*e = old[i];
		at.x++;
		moved[i] = at.x;
#define MOVE(s) \
	for (uint k = 0; k < WORDS_OF(e->s); k++) text[at.y + k] = old_text[(e->s)[0] + k]; \
	(e->s)[0] = at.y; \
	at.y += WORDS_OF(e->s);
		EACH_STRING(MOVE)
		for (uint slot = slot_of(e->hash, slot_count); slot_count && atomic_cmpxchg(&slots[slot].owner, 0, at.x);)
			slot = next_slot(slot, slot_count);
	}
	CHECK_LOOPS();
}

// adopt readies entries that a checkpoint has saved for move. They have another run's hashes, and may have another family's sums.
kernel void adopt(PARAMS, uint length, uint stretch, ulong secret0, ulong secret1, SOURCE(text), TARGET(entries), EACH) {
	GUARD();
	VIEW(const ulong, text);
	VIEW(Entry, entries);
	FOR_STRETCH(i) {
		Entry e = entries[i];
		entries[i].hash = hash_in(false, TEXTS, text, &e, SECRETS);
#ifndef FAST_DOUBLES
#define IN_DIGITS(r) entries[i].r = in_digits(e.r);
		EACH_REAL(IN_DIGITS)
#endif
	}
	CHECK_LOOPS();
}
