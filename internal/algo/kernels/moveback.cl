// The end of a Pack in place: each group moves as many elements as its block kept. The rest of dst stays as it is.
kernel void move_back(SOURCE(counts), SOURCE(packed), TARGET(dst)) {
	VIEW(const uint, counts);
	VIEW(const Item, packed);
	VIEW(Item, dst);
	uint start = 0;
	for (uint j = 0; j < BLOCK_ID; j++) start += counts[j];
	for (uint i = start + LOCAL_ID, end = start + counts[BLOCK_ID]; i < end; i += GROUP) dst[i] = packed[i];
}
