// Scatter on a GPU. Of the elements that share a key the last one wins, so the positions
// compete for each slot before any item is stored. Only the slots that keys name are touched.

// slot_of reports whether element i goes to one of the slots, and to which.
INLINE bool slot_of(PARAMS, uint i, uint slots, Item *item, Key *key) {
	return fetch(i, item, key) && (ulong)*key < slots;
}

kernel void clear_slots(PARAMS, uint slots, TARGET(winners), EACH) {
	GUARD();
	VIEW(uint, winners);
	Item item;
	Key key;
	if (slot_of(ARGS, get_global_id(0), slots, &item, &key)) atomic_xchg(&winners[key], 0);
}

kernel void claim_slots(PARAMS, uint slots, TARGET(winners), EACH) {
	GUARD();
	VIEW(uint, winners);
	uint i = get_global_id(0);
	Item item;
	Key key;
	if (slot_of(ARGS, i, slots, &item, &key)) atomic_max(&winners[key], i);
}

kernel void fill_slots(PARAMS, uint slots, SOURCE(winners), TARGET(dst), EACH) {
	GUARD();
	VIEW(const uint, winners);
	VIEW(Item, dst);
	uint i = get_global_id(0);
	Item item;
	Key key;
	if (slot_of(ARGS, i, slots, &item, &key) && winners[key] == i) dst[key] = item;
}
