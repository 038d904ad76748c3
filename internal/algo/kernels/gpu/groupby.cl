// GroupBy on a GPU, for any operator and many keys. Entries are sorted by key, and runs of equal keys are folded. Nothing
// is atomic, so floats give the same bits each time, and the work is even however the keys are spread.
//
// Each work-item takes a stretch of FOLD entries. A run that ends within it goes into dst: a key's run has
// only one end, so no two work-items write one place. The stretch's last run is carried to the next
// launch, whose entries are again sorted. The launch with one work-item leaves nothing over.
#include "rank.cl"
#include "gpu/tables.cl"

// Dropped elements and keys outside dst get the key after the last.
kernel void make_entries(PARAMS, uint groups, TARGET(entries), EACH) {
	GUARD();
	VIEW(Entry, entries);
	uint i = get_global_id(0);
	Item item;
	Key key;
	entries[i] = (Entry){fetch(i, &item, &key) && (ulong)key < groups ? key : groups, i};
}

#define STRETCH_START ((uint)get_global_id(0) * FOLD)
#define STRETCH_END min(STRETCH_START + FOLD, count)

typedef struct { uint key; Item total; } Run;

// extend adds an item to the run, after ending the run if the key is another.
INLINE void extend(OP_PARAMS, global Item *dst, uint groups, Run *run, uint key, Item item) {
	if (key != run->key && run->key < groups) dst[run->key] = combine(dst[run->key], run->total);
	if (key == run->key) item = combine(run->total, item);
	run->key = key, run->total = item;
}

INLINE void carry(OP_PARAMS, global Item *dst, uint groups, Run *run, uint count, global uint *keys, global Item *totals) {
	keys[get_global_id(0)] = run->key;
	totals[get_global_id(0)] = run->total;
	if (count <= FOLD) extend(OP_ARGS, dst, groups, run, groups, identity);
}

kernel void fold_entries(PARAMS, OP_PARAMS, uint count, uint groups, SOURCE(entries), TARGET(keys), TARGET(totals), TARGET(dst), EACH) {
	GUARD();
	VIEW(const Entry, entries);
	VIEW(uint, keys);
	VIEW(Item, totals);
	VIEW(Item, dst);
	Run run = {groups, identity};
	for (uint j = STRETCH_START; j < STRETCH_END; j++) {
		Item item = identity;
		Key key;
		if (entries[j].rank < groups) fetch(entries[j].position, &item, &key);
		extend(OP_ARGS, dst, groups, &run, entries[j].rank, item);
	}
	carry(OP_ARGS, dst, groups, &run, count, keys, totals);
}

kernel void fold_carried(OP_PARAMS, uint count, uint groups, SOURCE(old_keys), SOURCE(old_totals),
	TARGET(keys), TARGET(totals), TARGET(dst), EACH) {
	GUARD();
	VIEW(const uint, old_keys);
	VIEW(const Item, old_totals);
	VIEW(uint, keys);
	VIEW(Item, totals);
	VIEW(Item, dst);
	Run run = {groups, identity};
	for (uint j = STRETCH_START; j < STRETCH_END; j++) extend(OP_ARGS, dst, groups, &run, old_keys[j], old_totals[j]);
	carry(OP_ARGS, dst, groups, &run, count, keys, totals);
}
