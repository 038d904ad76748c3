package proof

import (
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/simtest"
)

// Each of these commands takes a temporary buffer of at most half its grid, which the Budget leaves no room for.
func TestQueuedCommandsShareAFewTemporaries(t *testing.T) {
	const side, commands, few = 96, 300, 12
	const gridBytes = 4 * side * side
	type grid = *clmem.Buffer[uint32]
	half := func(x grid, left int) clmem.View[uint32] { return x.Rect([3]int{left}, [3]int{side / 2, side, 1}) }
	for name, test := range map[string]struct {
		model   clsim.Model
		command func(f *simtest.Fixture, x grid, image *clmem.Image[uint32], i int) flow.Command
	}{
		"one odd pattern": {clsim.Discrete, func(_ *simtest.Fixture, x grid, _ *clmem.Image[uint32], _ int) flow.Command {
			return flow.Fill(x.Slice(0, x.Len()/2), 1, 2, 3)
		}},
		"many odd patterns": {clsim.Unified, func(_ *simtest.Fixture, x grid, _ *clmem.Image[uint32], i int) flow.Command {
			return flow.Fill(x.Slice(0, x.Len()/2), 1, 2, uint32(i))
		}},
		"many lengths": {clsim.Discrete, func(_ *simtest.Fixture, x grid, _ *clmem.Image[uint32], i int) flow.Command {
			return flow.Fill(x.Slice(0, x.Len()/2-3*i), 1, 2, 3)
		}},
		"a copy within a buffer": {clsim.Discrete, func(_ *simtest.Fixture, x grid, _ *clmem.Image[uint32], _ int) flow.Command {
			return flow.Copy(half(x, 0), half(x, side/2))
		}},
		"a copy to an image": {clsim.Discrete, func(_ *simtest.Fixture, x grid, image *clmem.Image[uint32], _ int) flow.Command {
			return flow.CopyToImage(image, [3]int{}, image.Dims(), half(x, 0))
		}},
		"a copy from an image to an offset": {clsim.Rusticl,
			func(_ *simtest.Fixture, x grid, image *clmem.Image[uint32], _ int) flow.Command {
				return flow.CopyFromImage(x.Slice(x.Len()/2, x.Len()), image, [3]int{}, image.Dims())
			}},
		"a kernel on a view": {clsim.Remote, func(f *simtest.Fixture, x grid, _ *clmem.Image[uint32], _ int) flow.Command {
			view := x.Slice(x.Len()/2, x.Len())
			return f.Mix(view, view, 1)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simtest.OnModel(t, test.model, func(f *simtest.Fixture) {
				x := f.Keep(clmem.New2D[uint32](f.Dev, side, side))
				image, err := clmem.NewImage2D[uint32](f.Dev, side/2, side)
				f.Own(image, err)
				cmds := make([]flow.Command, commands)
				for i := range cmds {
					cmds[i] = test.command(f, x, image, i)
				}
				before := f.Sim.Stats().DeviceBytes
				release := f.Hold(everything)
				for _, cmd := range cmds {
					f.Start(cmd)
				}
				last := f.Start(f.Graph(cmds...))
				simtest.Settle()
				release()
				f.Must(f.Wait(last))
				if took := f.Sim.Stats().PeakBytes - before; took > few*gridBytes/2 {
					f.Errorf("the temporaries took %d bytes, and one takes %d", took, gridBytes/2)
				}
				if peak := f.Dev.Usage().Peak; peak != gridBytes*3/2 {
					f.Errorf("Usage counts %d bytes of temporaries", peak-gridBytes*3/2)
				}
			}, clmem.Budget(gridBytes*3/2))
		})
	}
}
