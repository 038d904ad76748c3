package stage_test

import (
	"context"
	"database/sql"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

type owner struct {
	Name  string
	Since time.Time
	Rank  sql.Null[int]
}

var dicts = ops.Vars{
	"signs":   stage.NewDict(map[int8]int{-7: 1, -1: 2, 7: 3}),
	"counts":  stage.NewDict(map[uint64]int{math.MaxUint64: 4, 7: 5, math.MaxUint64 - 6: 6}),
	"empty":   stage.NewDict[string, int](nil),
	"set":     stage.NewDict(map[string]struct{}{"": {}, "a": {}}),
	"owners":  stage.NewDict(map[string]owner{"example.org": {Name: "Ada", Rank: sql.Null[int]{V: 2, Valid: true}}}),
	"triples": stage.NewDict(map[int][3]int16{7: {1, 2, 3}}),
	"vectors": stage.NewDict(map[int][4]float32{7: {1, 2, 3, 4}}),
	"waves":   stage.NewDict(map[int]complex64{7: 3 + 4i}),
	"pairs":   stage.NewDict(map[int][2]string{7: {"a", "bc"}}),
}

func TestDictsInCode(t *testing.T) {
	dev := openChecked(t)
	checkRequestCode(t, dev, map[string]int{
		"signs(x.Minus)": 1, "signs(x.Count)": 0, "signs.has(x.Count)": 0, "signs(-1)": 2, "signs(256 + 7)": 0, "signs((uchar)7)": 3,
		"counts(x.Count)": 4, "counts(-1)": 0, "counts.has(x.Minus)": 0, "counts(x.Age.V)": 5, "!counts.has(8)": 1,
		"empty(x.Host) + empty.has(x.Empty)": 0, "set.has(x.Empty)": 1, `set("a")`: 1, "set(x.Host)": 0,
		"triples(7)[2] + triples(8)[2]": 3, "vectors(7).w + vectors(8).x": 4, "round(cabs(waves(7)))": 5, "len(pairs(7)[1])": 2,
		"rank(x.Host)": 2, `owners(x.Host).Name == "Ada"`: 1, "owners(x.Path).Since == LONG_MIN": 1,
	}, dicts, ops.Helpers("long rank(string host) { owner o = owners(host); return owners.has(host) ? o.Rank.V : -1; }"))

	checkRefusals[int](t, dev, map[string][]string{
		"cast a float":           {"signs(x.Ratio)", "signs.has(1.0)"},
		"whose keys are strings": {"signs(x.Host)", `signs("a")`},
		"as 'string'":            {"empty(1)", "empty.has(x.Ratio)"},
		"use its .V":             {"signs(x.Age)"},
		"or signs.has(k)":        {"signs[1]", "signs.len", "signs"},

		"owners(string) (owner {Name, Since, Rank}), owners.has(string) (bool)": {"y"},
	}, dicts)
}

func TestDictsAgreeWithMaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	numbers, names := map[string]int{}, map[int]string{}
	for i := range 256 {
		numbers[randomString(rng)] = i << 32
		names[rng.IntN(256)<<32] = strconv.Itoa(i)
	}
	keys := make([]string, 0, 2*len(numbers))
	for key := range numbers {
		keys = append(keys, key, randomString(rng))
	}
	var want []string
	for _, key := range keys {
		if number, ok := numbers[key]; ok {
			want = append(want, names[number])
		}
	}
	byName, byNumber := ops.Vars{"d": stage.NewDict(numbers)}, ops.Vars{"d": stage.NewDict(names)}
	onAllKernels(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		known := stage.Filter(streamOf(p, keys...), "d.has(x)", byName)
		got := record(stage.Map[string](stage.Map[int](known, "d(x)", byName), "d(x)", byNumber))
		mustRun(t, p)
		equalSlices(t, "names", got.all(), want)
	})
}

func TestAChunkSeesOneEditionOfADict(t *testing.T) {
	const chunkLen, chunks, entries = 16, 40, 2000
	edition := func(n int64) map[uint32]string {
		m := map[uint32]string{}
		for key := range uint32(entries) {
			m[key] = strconv.FormatInt(n, 10)
		}
		return m
	}
	check := func(t *testing.T, devices ...*clmem.Device) {
		t.Helper()
		d := stage.NewDict(edition(-1))
		p := stage.New(devices[0], stage.Also(devices[1:]...), stage.Depth(2))
		keys := stage.FromFunc(p, chunkLen, func(_ context.Context, c *stage.Chunk, dst []uint32) (int, error) {
			if c.Seq() == chunks {
				return 0, io.EOF
			}
			d.Replace(edition(c.Seq()))
			return count(c, dst), nil
		})
		first := stage.Map[string](keys, "d(x)", ops.Vars{"d": d})
		got := record(stage.Filter(first, "x == d(0)", ops.Vars{"d": d}))
		var most int64
		stage.ToFunc(first, func(_ context.Context, c *stage.Chunk, _ []string) error {
			most = max(most, c.Device().Usage().Live)
			return nil
		})
		mustRun(t, p)

		equal(t, "chunks", len(got.chunks), chunks)
		for seq, values := range got.chunks {
			equalSlices(t, "a chunk", values, slices.Repeat(values[:1], chunkLen))
			if n, _ := strconv.Atoi(values[0]); n < seq-1 {
				t.Errorf("chunk %d saw edition %d", seq, n)
			}
		}
		const editionBytes = 4096 * 32
		if most > 8*editionBytes {
			t.Errorf("%d bytes were live, and an edition has %d", most, editionBytes)
		}
		for _, dev := range devices {
			equal(t, "live bytes", dev.Usage().Live, 0)
		}
	}
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) { check(t, dev) })
	t.Run("Also", func(t *testing.T) { check(t, openDevices(t, cltest.Discrete())...) })
}
