package work

import (
	"errors"
	"testing"
	"time"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
)

var moves = []Move{QueuedUpload, QueuedDownload, CopyWithin, CopyToPeer, CopyFromPeer, KernelRead, KernelWrite, KernelCopy}

func newBatch(t *testing.T, r *Rig, size int) *Batch {
	t.Helper()
	load, err := r.Load(cltest.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	b, err := r.Batch(size, load, cltest.Open(t))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestBatchesPassAtAnySize(t *testing.T) {
	r := newRig(t)
	for _, size := range []int{SmallestBatch, 1004} {
		b := newBatch(t, r, size)
		for _, move := range moves {
			if timing, err := b.Time(cltest.Context(t), move, 0); err != nil || timing.Rate <= 0 || timing.ByDevice {
				t.Errorf("%s of %d bytes without Profile: got %+v, %v", move, size, timing, err)
			}
		}
	}
}

func TestBatchThatSkipsACommandFails(t *testing.T) {
	ctx := cltest.Context(t)
	b := newBatch(t, newRig(t), kib)
	for _, move := range moves {
		for _, skipped := range []int{0, 5, b.commands - 1} {
			s := b.script(move)
			command := s.command
			s.command = func(at int) flow.Command {
				if at == skipped*shift {
					return flow.Fill(b.load.state, 0)
				}
				return command(at)
			}
			if _, err := b.run(ctx, s, 0, false); err != nil {
				t.Fatal(err)
			}
			if err := b.verify(ctx, s); !errors.Is(err, ErrWrong) {
				t.Errorf("%s without command %d: got %v, want ErrWrong", move, skipped, err)
			}
		}
	}
}

func TestLoadThatStopsEarlyFails(t *testing.T) {
	b := newBatch(t, newRig(t, "spun(x[i], turns)", "spun(x[i], turns - 1)"), kib)
	if _, err := b.Time(cltest.Context(t), QueuedUpload, time.Millisecond); !errors.Is(err, ErrWrong) {
		t.Errorf("got %v, want ErrWrong", err)
	}
}

func TestTimingUsesTheDevicesClockOnlyIfItHasOne(t *testing.T) {
	span := func(end time.Duration) flow.Span {
		return flow.Span{Device: "gpu", Start: end, End: end}
	}
	first, second, last := span(2*time.Second), span(3*time.Second), span(6*time.Second)
	estimated, onHost := last, last
	estimated.Estimated = true
	onHost.Device = ""
	for name, c := range map[string]struct {
		spans []flow.Span
		want  Timing
	}{
		"gaps count":     {[]flow.Span{first, second, last}, Timing{Rate: 50, ByDevice: true}},
		"estimated":      {[]flow.Span{first, second, estimated}, Timing{Rate: 30}},
		"between two":    {[]flow.Span{first, second, onHost}, Timing{Rate: 30}},
		"a coarse clock": {[]flow.Span{first, first, first}, Timing{Rate: 30}},
	} {
		if got := timingOf(c.spans, 10*time.Second, 100); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestCoverIsThatOfTheCommandsLanes(t *testing.T) {
	lanes := []flow.Lane{{Device: "gpu", Name: "compute", Busy: 100, Hidden: 3}, {Device: "gpu", Name: "upload", Busy: 4, Hidden: 3}}
	if got := hiddenShare([]flow.Span{{Device: "gpu", Lane: "upload"}}, lanes); got != 0.75 {
		t.Errorf("got %g, want 0.75", got)
	}
}
