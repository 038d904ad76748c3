// SortBy and Top, on every device: from elements to entries, and back once those are in order.
#include "rank.cl"

INLINE Entry entry_at(PARAMS, long i) {
	Item item;
	Key key;
	if (!fetch(i, &item, &key)) return NO_ENTRY;
	Rank rank = rank_of(AS_BITS(key));
	return (Entry){FALLING ? LAST_RANK - rank : rank, i};
}

kernel void make_entries(PARAMS, TARGET(entries), EACH) {
	GUARD();
	VIEW(Entry, entries);
	entries[get_global_id(0)] = entry_at(ARGS, get_global_id(0));
}

// gather stores the items that the entries stand for, and zeros after them.
kernel void gather(PARAMS, uint count, SOURCE(entries), TARGET(dst), EACH) {
	GUARD();
	VIEW(const Entry, entries);
	VIEW(Item, dst);
	size_t j = get_global_id(0);
	Item item = ZERO_ITEM;
	Key key;
	if (j < count && entries[j].position < n) fetch(entries[j].position, &item, &key);
	dst[j] = item;
}
