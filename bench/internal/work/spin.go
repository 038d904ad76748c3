package work

import (
	"context"
	"fmt"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Spin runs one work-item for the given number of dependent steps. It returns a
// function that checks the result, which costs the host about as long again.
func (r *Rig) Spin(ctx context.Context, turns uint32) (elapsed time.Duration, check func() error, err error) {
	x, err := clmem.New[uint32](r.Device, 1)
	if err != nil {
		return 0, nil, err
	}
	defer x.Close()
	got := make([]uint32, 1)
	start := time.Now()
	err = flow.Run(ctx, r.prog.Kernel("spin").Over(1).With(x, turns), flow.Read(got, x))
	return time.Since(start), func() error {
		if want := spin(1, turns); got[0] != want {
			return fmt.Errorf("%w: %d turns gave %d, want %d", ErrWrong, turns, got[0], want)
		}
		return nil
	}, err
}

func spin(v, turns uint32) uint32 {
	for i := range turns {
		v = (v^v>>15)*2654435761 + i
	}
	return v
}
