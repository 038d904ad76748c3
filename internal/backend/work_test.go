package backend

import (
	"bytes"
	"errors"
	"testing"
	"time"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/layout"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onEachModel opens a context on each simulated device, with no engine.
func onEachModel(t *testing.T, test func(*testing.T, *Context)) {
	sim := clsim.New(1)
	devices, err := sim.Devices()
	must(t, err)
	for _, info := range devices {
		t.Run(info.Name, func(t *testing.T) {
			c, err := Open(sim, info, Options{Queues: 1, Sleep: time.Sleep, Lose: func(cause error) error { return cause }})
			must(t, err)
			test(t, c)
			must(t, errors.Join(c.Destroy(), sim.Misuse()))
		})
	}
}

func TestAFillOfAnyPatternAndShapeWritesExactlyItsBytes(t *testing.T) {
	const size = 3 << 20
	shapes := []layout.Shape{
		layout.Linear(0, 15), layout.Linear(7, 3*5*70_000),
		{Offset: 1, Width: 30, Rows: 64, Slices: 1, RowPitch: 64, SlicePitch: 64 * 64},
		{Offset: 2, Width: 15 << 12, Rows: 5, Slices: 4, RowPitch: 1 << 16, SlicePitch: 1 << 19},
	}
	onEachModel(t, func(t *testing.T, c *Context) {
		for _, shape := range shapes {
			for _, pattern := range [][]byte{{9}, {1, 2, 3}, {1, 2, 3, 4, 5}} {
				want, got, next := make([]byte, size), make([]byte, size), 0
				for piece := range shape.Pieces(shape.Width) {
					for i := range shape.Width {
						want[shape.Part(piece).Offset+i], next = pattern[next%len(pattern)], next+1
					}
				}
				b := &Buffer{Size: size}
				must(t, c.Allocate(b, Contents{Zeros: true}))
				w := c.NewWork()
				w.Fill(w.Operand(b, shape), pattern)
				w.Read(unsafe.Pointer(&got[0]), layout.Linear(0, size), w.Operand(b, layout.Linear(0, size)))
				must(t, c.firstUse(b, &w))
				if c.ReleaseLater(b.Garbage()); !bytes.Equal(got, want) {
					t.Errorf("%v over %+v is wrong", pattern, shape)
				}
			}
		}
	})
}

func TestOneWorkRunsOnWhateverIsBoundToItsSlots(t *testing.T) {
	onEachModel(t, func(t *testing.T, c *Context) {
		all, temp, got := layout.Linear(0, 4), &Buffer{Size: 4, Pooled: true}, make([]byte, 4)
		read := c.NewWork()
		read.Read(unsafe.Pointer(&got[0]), all, read.Operand(temp, all))
		for value := range byte(2) {
			block := []*Buffer{{Size: 256}}
			fill := c.NewWork()
			fill.Fill(fill.Operand(temp, all), []byte{value})
			for _, w := range []*Work{&fill, &read} {
				_, err := c.RunNow(c.Queues[0], w, block)
				must(t, err)
			}
			if c.ReleaseLater(Garbage{Pooled: block[0]}); got[3] != value {
				t.Errorf("read %v, want %d", got, value)
			}
		}
	})
}

func TestNoFillIsLargerThanAGibibyte(t *testing.T) {
	var w Work
	w.Zero(new(Buffer), 5<<30+1)
	total := 0
	for _, i := range w.Instrs {
		if total += i.Dst.Shape.Bytes(); i.Op != cl.OpFill || i.Dst.Shape.Bytes() > 1<<30 {
			t.Errorf("%v of %d bytes", i.Op, i.Dst.Shape.Bytes())
		}
	}
	if total != 5<<30+1 {
		t.Errorf("%d bytes are filled", total)
	}
}
