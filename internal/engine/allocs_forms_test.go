package engine_test

import (
	"context"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
)

// fewAllocs is room for a job, a mapping and a goroutine, and far less than one for each command.
const fewAllocs = 32

func TestReplayWithOffsetViewsAllocatesLittle(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x, y := f.Buffer("x", 1024), f.Buffer("y", 1024)
		wantConstantAllocs(f, fewAllocs, func(i int) flow.Command { return f.Mix(x.Slice(1+i, 9+i), y.Slice(1+i%7, 9+i%7), 1) })
	})
}

func TestReplayWithOddPatternsAllocatesLittle(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 3<<10)
		wantConstantAllocs(f, fewAllocs, func(i int) flow.Command { return flow.Fill(x, 1, 2, uint32(i)) })
	})
}

func TestReplayBehindAMapFuncAllocatesLittle(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x := f.Buffer("x", 8)
		wantConstantAllocs(f, fewAllocs, func(i int) flow.Command {
			if i == 1 {
				return flow.MapFunc(x, flow.ForUpdate, func(context.Context, []uint32) error { return nil })
			}
			return f.Mix(x, x, 1)
		})
	})
}

func TestReplayWithHostSlicesAllocatesLittle(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x, in, out := f.Buffer("x", 8), make([]uint32, 8), make([]uint32, 8)
		cmds := []flow.Command{flow.Write(x, in), f.Mix(x, x, 1), flow.Read(out, x)}
		wantConstantAllocs(f, fewAllocs, func(i int) flow.Command { return cmds[i%len(cmds)] })
	})
}

func TestReplayWithTempsAllocatesLittle(t *testing.T) {
	onNullDriver(t, func(f *simtest.Fixture) {
		x, tmp := f.Buffer("x", 8), clmem.Temp[uint32](f.Dev, 16)
		cmds := []flow.Command{flow.Fill(tmp, 1), f.Mix(tmp.Slice(8, 16), x, 1), f.Mix(x, tmp.Slice(0, 8), 1)}
		wantConstantAllocs(f, fewAllocs, func(i int) flow.Command { return cmds[i%len(cmds)] })
	})
}
