// What a sort moves, and what it sorts by.
#include "rank.cl"

#if defined(SORT_NUMBERS)
typedef Bits Record;
#define RANK(record) rank_of(record)
#elif defined(SORT_ENTRIES)
typedef Entry Record;
#define RANK(record) (record).rank
#else // only move the entries of dropped elements to the end
typedef Entry Record;
#define RANK(record) ((Rank)((record).position == NOWHERE))
#endif
