package proof

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
	"github.com/clflow/clflow/stage"
)

// Time is simulated here, so the shares are exact enough to assert.
func TestDevicesGetSharesThatSuitTheirSpeeds(t *testing.T) {
	const chunks = 240
	for _, slowdown := range []int{1, 2, 4} {
		synctest.Test(t, func(t *testing.T) {
			sim := simtest.NewSim(1)
			fast, slow := cltest.Open(t, simtest.On(sim, clsim.Unified)...), cltest.Open(t, simtest.On(sim, clsim.Unified)...)
			p := stage.New(fast, stage.Also(slow), stage.Depth(6))
			source := stage.FromFunc(p, 1, func(_ context.Context, c *stage.Chunk, _ []uint32) (int, error) {
				if c.Seq() == chunks {
					return 0, io.EOF
				}
				return 1, nil
			})
			stage.ToWriter(source, io.Discard)

			// A device's chunks take turns, because they all write its one buffer of state.
			work := map[*clmem.Device]flow.Command{}
			for dev, cost := range map[*clmem.Device]time.Duration{fast: time.Second, slow: time.Duration(slowdown) * time.Second} {
				state, err := clmem.New[uint32](dev, 1)
				if err != nil {
					t.Fatal(err)
				}
				work[dev] = flow.MapFunc(state, flow.ForUpdate, func(context.Context, []uint32) error {
					time.Sleep(cost)
					return nil
				})
			}
			p.Step("work", func(c *stage.Chunk) flow.Command { return work[c.Device()] })

			stats, err := p.Run(t.Context())
			ideal := time.Duration(chunks*slowdown/(slowdown+1)) * time.Second
			if err != nil || stats.Chunks != chunks || stats.Elapsed > ideal*5/4 {
				t.Errorf("with one device %d times slower: %v, error %v; the ideal is %v", slowdown, stats, err, ideal)
			}
		})
	}
}
