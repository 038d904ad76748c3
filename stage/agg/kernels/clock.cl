// Times count from EARLIEST, as ulongs, and 0 is none. A pane is a time over HOP.
//
// Whether a record is late depends on all before it. Each block judges its own by their clock alone, and tells the host
// how far that came. Only if an earlier block's clock makes some of them late does the host have it done again.

// A Block is as in fold.go.
typedef struct {
	ulong open;           // from the host: the first pane that is not late at its start
	ulong first, last;    // of the times that count for the clock
	ulong clock, least;   // least is a pane that it has accepted
	ulong rejected, partials, text;
	ulong previous;       // 1 + the number of the block that its work-item took before, or 0
} Block;

#ifdef TIME
#define TIME_OF_RECORD (TIME > EARLIEST ? (ulong)TIME - (ulong)EARLIEST : 0)
#else
#define TIME_OF_RECORD 1UL
#endif
#define PANE(e) (e)->key[0]

#define NEW_BLOCK(open) {open, 0, 0, 0, ULONG_MAX, 0, 0, 0, 0}

INLINE bool is_late(const Block *b, ulong clock, ulong time) { return time / HOP < max(b->open, (clock - min(clock, LATE)) / HOP); }

// were_closed reports whether any pane from first to last is of a window that came out, ahead of the clock, at the end of an earlier run.
#ifdef CLOSED_PANES
constant ulong closed_panes[] = {CLOSED_PANES}; // in pairs, from one up to another

INLINE bool were_closed(ulong first, ulong last) {
	bool found = false;
	for (uint k = 0; k < sizeof(closed_panes) / 8; k += 2) found |= last >= closed_panes[k] && first < closed_panes[k + 1];
	return found;
}
#else
#define were_closed(first, last) false
#endif

// judge takes the next record's time. Now is the wall clock's, and horizon the last that counts as that.
INLINE uint judge(Block *b, ulong time, ulong now, ulong horizon) {
#ifndef TIME
	return ACCEPTED;
#endif
	uint verdict = time == 0 ? NO_TIME : is_late(b, b->clock, time) || were_closed(time / HOP, time / HOP) ? IS_LATE : ACCEPTED;
	b->rejected += verdict != ACCEPTED;
	if (verdict == ACCEPTED) b->least = min(b->least, time / HOP);
	if (time > 0 && time <= horizon) {
		time = min(time, now);
		b->clock = max(b->clock, min(b->last, time));
		b->first = b->first ? b->first : time;
		b->last = time;
	}
	return verdict;
}
