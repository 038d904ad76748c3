package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A Load keeps half of a device's compute units busy with arithmetic. The other
// half is for drivers that transfer with the same cores.
type Load struct {
	kernel  flow.Kernel
	state   *clmem.Buffer[uint32]
	turns   uint32        // of a short launch
	short   time.Duration // the time of one
	longest int           // how many times as long one launch may be
}

// Load finds out how fast the kernel is, and how long it may run.
func (r *Rig) Load(ctx context.Context) (*Load, error) {
	const (
		shortLaunch = 2 * time.Millisecond
		longLaunch  = 250 * time.Millisecond // well short of a display driver's watchdog
		safeTurns   = 1 << 15                // Rusticl ends a work-item's loops after 65,535 turns
		slowTurns   = 1 << 10                // with fewer in a short launch, trying for more would take long
	)
	kernel := r.prog.Kernel("spin_each")
	local, err := kernel.MaxLocal()
	if err != nil {
		return nil, err
	}
	local = min(local, 64)
	items := local * max(r.Device.Info().ComputeUnits/2, 1)
	state, err := clmem.New[uint32](r.Device, items)
	if err != nil {
		return nil, err
	}
	l := &Load{kernel: kernel.Over(items).Local(local), state: state, turns: 1}
	for l.short < shortLaunch && l.turns < safeTurns {
		l.turns *= 2
		samples, err := Repeat(0, Timed(func() error { return flow.Run(ctx, l.launch(l.turns)) }))
		if err != nil {
			return nil, err
		}
		l.short = max(time.Duration(samples.Quantile(0)*float64(time.Second)), 10*time.Microsecond)
	}
	l.longest = max(int(longLaunch/l.short), 1)
	if l.turns < slowTurns || !r.spinsFor(ctx, 4*safeTurns) {
		l.longest = min(l.longest, int(safeTurns/l.turns))
	}
	return l, nil
}

func (r *Rig) spinsFor(ctx context.Context, turns uint32) bool {
	_, check, err := r.Spin(ctx, turns)
	return err == nil && check() == nil
}

// launch holds nothing up.
func (l *Load) launch(turns uint32) flow.Command {
	none := l.state.Slice(0, 0)
	return l.kernel.With(l.state, turns, none, none)
}

// holding returns a Trial in which commands on a and b have to wait, for long enough
// that the host has queued them all when the first runs. Its time includes the wait.
func (l *Load) holding(ctx context.Context, a, b *clmem.Buffer[uint32], trial Trial) Trial {
	const queueing = 2 * time.Millisecond
	launches := slices.Repeat([]flow.Command{l.kernel.With(l.state, l.turns, a, b)}, 1+int(queueing/l.short))
	return func() (time.Duration, error) {
		hold, err := flow.Start(ctx, launches...)
		if err != nil {
			return 0, err
		}
		elapsed, err := trial()
		return elapsed, errors.Join(err, hold.Wait(ctx))
	}
}

// during returns a Trial that begins trial once the kernel is running, keeps that up for about the given
// time, and checks its work. Only the launches that could overlap with trial have the traced context.
func (l *Load) during(ctx, traced context.Context, length time.Duration, trial Trial) Trial {
	shorts := 1 + int(length/l.short)
	launches := (shorts + l.longest - 1) / l.longest
	turns := l.turns * uint32((shorts+launches-1)/launches)
	return func() (time.Duration, error) {
		first, err := flow.Start(ctx, flow.Fill(l.state, 1), l.launch(l.turns))
		if err != nil {
			return 0, err
		}
		rest, err := flow.Start(traced, slices.Repeat([]flow.Command{l.launch(turns)}, launches)...)
		if err := errors.Join(err, first.Wait(ctx)); err != nil {
			return 0, err
		}
		elapsed, err := trial()
		if err := errors.Join(err, rest.Wait(ctx)); err != nil {
			return 0, err
		}
		return elapsed, l.verify(ctx, launches, turns)
	}
}

func (l *Load) verify(ctx context.Context, launches int, turns uint32) error {
	got, err := flow.ReadAll(ctx, l.state)
	if err != nil {
		return err
	}
	want := spin(1, l.turns)
	for range launches {
		want = spin(want, turns)
	}
	if i := slices.IndexFunc(got, func(v uint32) bool { return v != want }); i >= 0 {
		return fmt.Errorf("%w: item %d of the load is %d, want %d", ErrWrong, i, got[i], want)
	}
	return nil
}
