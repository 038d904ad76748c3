package command_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/simtest"
)

func TestMain(m *testing.M) { cltest.Main(m) }

func TestAPlanMergesRunsOfSmallCommands(t *testing.T) {
	simtest.OnModel(t, clsim.Discrete, func(f *simtest.Fixture) {
		x, y, large := f.Buffer("x", 3), f.Buffer("y", 3), f.Buffer("large", engine.HeavyBytes)
		run := []flow.Command{flow.Fill(x, 1, 2, 3), flow.Copy(y, x), f.Mix(y, x, 1)}
		for name, apart := range map[string]flow.Command{
			"a transfer": flow.Write(x, make([]uint32, 3)),
			"a map":      flow.MapFunc(x, flow.ForRead, func(context.Context, []uint32) error { return nil }),
			"a large":    flow.Fill(large, 1),
			"a Temp":     flow.Fill(clmem.Temp[uint32](f.Dev, 1), 1),
			"a Recover":  flow.Recover(x),
		} {
			graph := f.Graph(slices.Concat(run, []flow.Command{apart}, slices.Repeat(run, 100))...)
			if got, want := command.PlannedSizes(graph), []int{3, 1, engine.MaxSegment, 300 - engine.MaxSegment}; !slices.Equal(got, want) {
				f.Errorf("around %s command, the plan's steps have %v commands, want %v", name, got, want)
			}
		}
	})
}

func TestAnOperationsPartsGoByItsName(t *testing.T) {
	part := flow.Group("inner", command.Invalid("part", errors.ErrUnsupported))
	steps, err := command.Steps(flow.Group("outer", command.Operation("sort", part, part), part))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"outer/sort", "outer/sort", "outer/inner/part"} {
		if got := steps[i].String(); got != want {
			t.Errorf("step %d is named %q, want %q", i, got, want)
		}
	}
}
