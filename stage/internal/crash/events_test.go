//go:build unix

package crash

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// This file has the input, and the plain loop that says what must come of it.

type event struct {
	ID    int64 // rises within a partition
	Time  time.Time
	Shop  string
	Price int64
	Took  float32
	Note  string
	Rank  int32 // is equal only within a partition, since among them any of equals may be the last
}

type row struct {
	Start        time.Time
	Shop         string
	Count, Total int64
	Median       float32
	Note         string
}

const (
	eventHeader = "ID,Time,Shop,Price,Took,Note,Rank,Filler\n"
	rowHeader   = "Start,Shop,Count,Total,Median,Note\n"

	windowSize = time.Minute
	windowLate = 20 * time.Second
	span       = 24 * windowSize // of all the events
)

var (
	epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	shops = []string{"Århus", "Bern", "Cork, east", "Dún Laoghaire by the harbour", "Évora", "Faro", "Gent"}
	notes = []string{"plain", "two\nlines", `a 5" disk`, "three\n\"quoted\"\nlines"}
)

// A record is an event as the input has it.
type record struct {
	event
	isBad  bool
	filler string // a column that is passed over
}

func (r record) text() string {
	price := fmt.Sprint(r.Price)
	if r.isBad {
		price = "free"
	}
	return fmt.Sprintf("%d,%s,%s,%s,%g,%s,%d,%s\n",
		r.ID, r.Time.Format(time.RFC3339Nano), quoted(r.Shop), price, r.Took, quoted(r.Note), r.Rank, quoted(r.filler))
}

func (r row) text() string {
	return fmt.Sprintf("%s,%s,%d,%d,%g,%s\n", r.Start.Format(time.RFC3339), quoted(r.Shop), r.Count, r.Total, r.Median, quoted(r.Note))
}

// isLast reports whether its window is the one that only the end of the input closes.
func (r row) isLast() bool { return r.Start.Equal(epoch.Add(span - windowSize)) }

func quoted(cell string) string {
	if !strings.ContainsAny(cell, ",\"\n") {
		return cell
	}
	return `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
}

// A shape is how the events are spread.
type shape struct {
	partitions, each int
	shops            int
	inTurn           bool // the partitions follow each other in time, and share a clock
	filler           int  // about how many bytes each record has of that
}

func (s shape) generate(random *rand.Rand) [][]record {
	partitions := make([][]record, s.partitions)
	for p := range partitions {
		for i := range s.each {
			now := span * time.Duration(i) / time.Duration(s.each)
			if s.inTurn {
				now = (span*time.Duration(p) + now) / time.Duration(s.partitions)
			}
			partitions[p] = append(partitions[p], s.record(random, p, int64(p*s.each+i), epoch.Add(now)))
		}
	}
	return partitions
}

func (s shape) record(random *rand.Rand, partition int, id int64, now time.Time) record {
	const fillerLine = "only \"filler\", of which there is line after line, so that a chunk ends within quotes\n"
	delay := windowLate
	if random.IntN(8) == 0 {
		delay = 3 * windowSize
	}
	return record{
		event: event{
			ID:    id,
			Time:  now.Add(-time.Duration(random.Int64N(int64(delay)))),
			Shop:  shops[random.IntN(s.shops)],
			Price: random.Int64N(1<<40) - 1<<39,
			Took:  float32(129 + 2*random.IntN(64)), // the middles of a Quantile's buckets, for which it is exact
			Note:  fmt.Sprint(notes[random.IntN(len(notes))], " ", id),
			Rank:  int32(random.IntN(3)*s.partitions + partition),
		},
		isBad:  random.IntN(25) == 0,
		filler: strings.Repeat(fillerLine, random.IntN(2*s.filler/len(fillerLine)+1)),
	}
}

// An outcome is what a run that is never interrupted gives.
type outcome struct {
	rows     []string
	rejected []string
}

func (s shape) serially(partitions [][]record) (want outcome) {
	groups := map[row][]event{}
	var clock, previous time.Time
	for _, records := range partitions {
		if !s.inTurn {
			clock, previous = time.Time{}, time.Time{}
		}
		for _, r := range records {
			if r.isBad {
				want.rejected = append(want.rejected, fmt.Sprint("bad ", r.ID))
				continue
			}
			keys := row{Start: r.Time.Truncate(windowSize), Shop: r.Shop}
			if clock.Before(keys.Start.Add(windowSize + windowLate)) {
				groups[keys] = append(groups[keys], r.event)
			} else {
				want.rejected = append(want.rejected, fmt.Sprint("late ", r.ID))
			}
			if r.Time.After(clock) && previous.After(clock) {
				clock = slices.MinFunc([]time.Time{r.Time, previous}, time.Time.Compare)
			}
			previous = r.Time
		}
	}
	byKeys := func(a, b row) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Shop, b.Shop)) }
	for _, keys := range slices.SortedFunc(maps.Keys(groups), byKeys) {
		want.rows = append(want.rows, summarize(keys, groups[keys]).text())
	}
	return want
}

// summarize completes a row that has only its keys.
func summarize(r row, events []event) row {
	var took []float32
	last := events[0]
	for _, e := range events {
		r.Count++
		r.Total += e.Price
		took = append(took, e.Took)
		if e.Rank >= last.Rank {
			last = e
		}
	}
	slices.Sort(took)
	r.Median, r.Note = took[(len(took)-1)/2], last.Note
	return r
}
