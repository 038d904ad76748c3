package work

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

// newRig builds the kernels with the given pairs of strings replaced.
func newRig(t *testing.T, oldNew ...string) *Rig {
	t.Helper()
	dev := cltest.Open(t)
	prog, err := flow.Build(dev, strings.NewReplacer(oldNew...).Replace(kernels))
	if err != nil {
		t.Fatal(err)
	}
	return &Rig{dev, prog}
}

// runAll returns each workload's error.
func runAll(t *testing.T, r *Rig) map[string]error {
	t.Helper()
	ctx := cltest.Context(t)
	transfers, err1 := r.Transfers(kib)
	chains, err2 := r.Chains(2, 12)
	_, checkSpin, err3 := r.Spin(ctx, 100)
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	errs := map[string]error{"spin": checkSpin()}
	_, errs["chains"] = chains.Time(ctx, 0, StartAndReceive)
	for _, memory := range []Memory{Pageable, Pinned, Mapped} {
		for _, direction := range []Direction{Upload, Download, Both} {
			_, errs[string(memory)+" "+string(direction)] = transfers.Trial(ctx, memory, direction)()
		}
	}
	s := Stream{Ring: NewRing(16 * kib), Chunk: 4 * kib, Depth: 2}
	_, errs["stream"] = r.Flow(ctx, s, 5, 0)
	s.Turns = 3
	s.Output = make([]uint32, 4*kib)
	_, errs["slow stream with output"] = r.Flow(ctx, s, 5, 0)
	return errs
}

const kib = 1024

func TestRightResultsPass(t *testing.T) {
	for name, err := range runAll(t, newRig(t)) {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOneWrongWordFails(t *testing.T) {
	faulty := newRig(t,
		"a[i] + b[i]", "a[i] + b[i] + (i == 200)",
		"in[i] * 3 + 1", "in[i] * 3 + (i != 200)",
		"!= word(i, seed)", "!= word(i, seed) + (i == 200)",
		"v * 3 + 1", "v * 3 + (i != 200)",
		"*x = spun(1, turns)", "*x = spun(1, turns) + 1")
	for name, err := range runAll(t, faulty) {
		if !errors.Is(err, ErrWrong) {
			t.Errorf("%s: got %v, want ErrWrong", name, err)
		}
	}
}

func TestDataThatNeverMovedFails(t *testing.T) {
	ctx := cltest.Context(t)
	transfers, err := newRig(t).Transfers(kib)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := transfers.Trial(ctx, Pageable, Both)(); err != nil {
		t.Fatal(err)
	}
	transfers.seed += 2
	sent, received := transfers.pageable[:kib/4], transfers.pageable[kib/4:]
	for _, err := range []error{transfers.verify(ctx, sent, nil), transfers.verify(ctx, nil, received)} {
		if !errors.Is(err, ErrWrong) {
			t.Errorf("got %v, want ErrWrong", err)
		}
	}
}

func TestChunksNeedNotDivideTheRing(t *testing.T) {
	s := Stream{Ring: NewRing(4 * kib), Chunk: 1000, Depth: 2}
	if _, err := newRig(t).Flow(cltest.Context(t), s, 10, 0); err != nil {
		t.Error(err)
	}
}

func TestQuantilesInterpolate(t *testing.T) {
	s := Samples{40, 10, 30, 20}
	if got := [...]float64{s.Quantile(0), s.Median(), s.Quantile(1), s[:1].Median()}; got != [...]float64{10, 25, 40, 40} {
		t.Errorf("got %v", got)
	}
}

func TestRepeatLeavesOutTheFirstCall(t *testing.T) {
	var clock time.Duration
	samples, err := Repeat(0, func() (time.Duration, error) {
		clock += time.Second
		return clock, nil
	})
	if err != nil || len(samples) != 3 || samples.Quantile(0) != 2 {
		t.Errorf("got %v, %v; want 2, 3 and 4", samples, err)
	}
}
