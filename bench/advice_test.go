package main

import (
	"strings"
	"testing"

	"github.com/clflow/clflow/bench/internal/work"
)

// madeUp is a sweep of 1 MiB chunks at depths 1, 2 and so on, whose slowest stage reaches 100 GB/s.
func madeUp(rates [][]float64) sweep {
	c := &chunkSamples{bytes: mib, stageNames: []string{"sink"}, stages: map[string]series{"sink": {{100 * gb}}}}
	var depths []int
	for i, rounds := range rates {
		var s series
		for _, rate := range rounds {
			s = append(s, work.Samples{rate * gb})
		}
		c.depths = append(c.depths, s)
		depths = append(depths, i+1)
	}
	return newSweep(0, []*chunkSamples{c}, depths)
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		name    string
		rates   [][]float64
		verdict verdict
		depth   int
		says    string
	}{
		{"quiet", [][]float64{{50, 51, 50, 49}, {90, 91, 89, 90}, {99, 98, 99, 98}}, clearlyBest, 3,
			"Use chunks of 1 MiB and stage.Depth(3)"},
		{"a noisy loser", [][]float64{{50, 20, 70, 40}, {99, 98, 99, 98}}, clearlyBest, 2, "98.5 GB/s ±1% in 4 runs"},
		{"equal", [][]float64{{50, 50, 50, 50}, {98, 98, 98, 98}, {98, 98, 98, 98}}, asGoodAsAny, 2,
			"best 2 settings cannot be told apart"},
		{"within 5%", [][]float64{{96, 96, 96, 96}, {100, 100, 100, 100}}, asGoodAsAny, 1, "as good as any"},
		{"within the noise", [][]float64{{93, 94, 98, 93}, {100, 100, 99, 100}}, asGoodAsAny, 1, "as good as any"},
		{"a cheap one that is unsteady", [][]float64{{99, 70, 99, 99}, {98, 98, 98, 98}}, asGoodAsAny, 2, "stage.Depth(2) need"},
		{"a mild drift", [][]float64{{90, 86, 81, 77}, {100, 95, 90, 85}}, clearlyBest, 2, "Use"},
		{"a steep drift", [][]float64{{50, 40, 30, 20}, {100, 80, 60, 40}}, tooNoisy, 2, "No recommendation: the rounds disagree"},
		{"noisy", [][]float64{{60, 90, 70, 95}, {95, 60, 90, 80}}, tooNoisy, 2, "No recommendation: the rounds disagree"},
		{"a rival that is sometimes far ahead", [][]float64{{70, 70, 70, 70}, {60, 60, 95, 60}}, tooNoisy, 1, "No recommendation"},
		{"103%", [][]float64{{50, 50, 50, 50}, {103, 103, 103, 103}}, aboveBound, 2, "faster than its slowest stage"},
		{"101%", [][]float64{{50, 50, 50, 50}, {101, 101, 101, 101}}, clearlyBest, 2, "over 100% is noise"},
		{"three rounds", [][]float64{{50, 50, 50}, {99, 99, 99}}, tooFewRounds, 2, "at least 4 -rounds"},
	} {
		s := madeUp(c.rates)
		if s.Verdict != c.verdict || s.Best.Depth != c.depth || !strings.Contains(s.advice(), c.says) {
			t.Errorf("%s: got %s at depth %d: %s", c.name, s.Verdict, s.Best.Depth, s.advice())
		}
		if names := strings.Contains(s.advice(), "Depth("); names == s.section(device{}).Doubted {
			t.Errorf("%s: the advice does not go with the verdict %s: %s", c.name, s.Verdict, s.advice())
		}
	}
}

func TestShareOverTheBoundIsMarked(t *testing.T) {
	res := &results{Rounds: 4, Streams: []sweep{madeUp([][]float64{{103, 103, 103, 103}})}}
	expectContains(t, "the text", shown(t, res), "103% ±0%? n=4", "1 of 3 figures")
}

func TestLeastMemoryIsChunkTimesDepth(t *testing.T) {
	if got := cheapest([]setting{{Chunk: 4, Depth: 2}, {Chunk: 1, Depth: 5}, {Chunk: 2, Depth: 3}}); got.Chunk != 1 {
		t.Errorf("got %+v", got)
	}
}
