// A tile is what a group handles at one time: SHARE elements for each work-item.
// SHARE is odd, so that contiguous shares lie in different banks of local memory.
#define TILE (GROUP * SHARE)

// FOR_SHARE runs the statement for each j below SHARE whose position i, which is first + j*step, lies before end.
// A whole share has no test between its loads, so all of them are in flight at once. One at a time would not keep the memory busy.
#define FOR_SHARE(first, end, step, statement) \
	if ((first) + (SHARE - 1L) * (step) < (end)) { \
		for (uint j = 0; j < SHARE; j++) { \
			long i = (first) + (long)j * (step); \
			statement; \
		} \
	} else { \
		for (uint j = 0; j < SHARE; j++) { \
			long i = (first) + (long)j * (step); \
			if (i < (end)) { statement; } \
		} \
	}

// FOR_STRIDE runs the statement for every step-th position i, from first up to end.
#define FOR_STRIDE(first, end, step, statement) \
	for (long at = (first); at < (end); at += (long)SHARE * (step)) FOR_SHARE(at, end, step, statement)
