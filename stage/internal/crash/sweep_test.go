//go:build unix

package crash

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

// A blow is a fault, by its name, at a point.
type blow struct {
	point
	fault string
}

// A sweep tries each of its blows in a job of its own or, without -everywhere, a sample of them.
type sweep struct {
	blows  []blow
	sample int
	width  int // how many at a time
}

const (
	struck = "at their point"
	moved  = "at another of its kind"
	missed = "nowhere"
)

// run takes a function that reports whether its job has come to the point.
func (s sweep) run(t *testing.T, try func(*testing.T, blow) bool) {
	all := len(s.blows)
	if !*everywhere {
		s.blows = spread(newRandom(t), s.blows)[:min(scaled(s.sample), all)]
	}
	var fell tally
	var trying errgroup.Group
	trying.SetLimit(s.width)
	for _, b := range s.blows {
		trying.Go(func() error {
			t.Run(fmt.Sprint(b.point, ", ", b.fault), func(t *testing.T) { fell.add(land(t, b, try)) })
			return nil
		})
	}
	_ = trying.Wait() // the subtests report
	t.Logf("of %d faults, these have fallen:%s", all, &fell)
	if fell.counts[missed] > max(fell.total()/2, 2) {
		t.Error("too few have found their point")
	}
}

// land allows for lives that have fewer saves than the one that was counted.
func land(t *testing.T, b blow, try func(*testing.T, blow) bool) string {
	for range 2 {
		if try(t, b) {
			return struck
		}
	}
	for b.n > 0 {
		b.n /= 2
		if try(t, b) {
			return moved
		}
	}
	for _, other := range []phase{working, ending} { // a save may come just before the first chunk, or just after
		b.phase = other
		if try(t, b) {
			return moved
		}
	}
	return missed
}

// spread shuffles the blows, and puts one of each kind of point before the second of any.
func spread(random *rand.Rand, blows []blow) []blow {
	random.Shuffle(len(blows), func(i, k int) { blows[i], blows[k] = blows[k], blows[i] })
	seen, round := map[point]int{}, map[blow]int{}
	for _, b := range blows {
		kind := point{phase: b.phase, what: b.what}
		round[b] = seen[kind]
		seen[kind]++
	}
	slices.SortStableFunc(blows, func(a, b blow) int { return round[a] - round[b] })
	return blows
}
