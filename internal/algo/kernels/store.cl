// Store has one work-item for each element on every device: a GPU coalesces their
// accesses, and a CPU's compiler makes a vector loop of them, in place too.

kernel void store(PARAMS, TARGET(dst), EACH) {
	GUARD();
	VIEW(Item, dst);
	size_t i = get_global_id(0);
	Item item;
	fetch(i, &item);
	dst[i] = item;
	CHECK_LOOPS();
}
