package main

import (
	"math"
	"testing"
)

func TestEstimates(t *testing.T) {
	for _, c := range []struct {
		name                      string
		rounds                    series
		median, low, high, spread float64
		samples                   int
		disagree                  bool
	}{
		{"one round", series{{1, 5, 90}}, 5, 5, 5, 0, 3, false},
		{"quiet", series{{100}, {102}, {99}, {100}, {101}}, 100, 99, 102, 0.02, 5, false},
		{"noisy", series{{100}, {60}, {130}, {100}, {80}}, 100, 60, 130, 0.4, 5, true},
		{"drifting", series{{130}, {120}, {110}, {100}, {90}, {80}, {70}}, 100, 80, 120, 0.2, 7, true},
		{"one bad round of seven", series{{100}, {100}, {10}, {101}, {99}, {100}, {100}}, 100, 99, 100, 0.01, 7, false},
		{"two bad rounds of seven", series{{100}, {100}, {10}, {101}, {50}, {100}, {100}}, 100, 50, 100, 0.5, 7, true},
		{"a long round counts once", series{{50, 50, 50, 50, 50}, {100}, {100}}, 100, 50, 100, 0.5, 7, true},
		{"all zero", series{{0}, {0}, {0}}, 0, 0, 0, 0, 3, false},
		{"mostly zero", series{{0}, {0}, {1}}, 0, 0, 1, 1, 3, true},
	} {
		e := c.rounds.median()
		bounds := e.Median == c.median && e.Low == c.low && e.High == c.high
		if !bounds || math.Abs(e.spread()-c.spread) > 1e-9 || e.Samples != c.samples || e.Disagree != c.disagree {
			t.Errorf("%s: got %+v with a spread of %g", c.name, e, e.spread())
		}
	}
}

// The values are from the binomial distribution: the last k for which P(X ≤ k) is at most 1/16.
func TestMoreRoundsNarrowTheSpread(t *testing.T) {
	for n, want := range map[int]int{1: 0, 4: 0, 6: 0, 7: 1, 10: 2, 20: 6, 100: 41, mostRounds: 475} {
		if got := trimmed(n); got != want {
			t.Errorf("of %d rounds, %d go from each end, want %d", n, got, want)
		}
	}
}
