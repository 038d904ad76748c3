package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// opsLength is that of bench/baselines/ops.c.
const opsLength = 1 << 24

var opsWorkloads = []struct{ figure, title string }{
	{"map", "Two maps in a row, 2²⁴ uint32"}, {"reduce", "Reduce"}, {"scan", "Scan"},
	{"filter", "Filter"}, {"histogram", "Histogram"}, {"sort", "Sort, 2²²"},
}

var opsAgainstHandWritten = experiment{
	name: "ops", rounds: 9,
	contenders: []contender{side("ops"), baseline("ops")},
	rows: append(opsRows("C", atMost(1.3).on(isCPU)), // the hand-written kernels are for CPUs
		row{"Top 10, against Reduce", "ms", ours("top"), ours("reduce"), atMost(2)},
		row{"Making a fused Store whose shape is cached", "µs", ours("make"), ref{}, below(10)},
	),
}

var opsAgainstPeers = experiment{
	name: "ops-peers", rounds: 5,
	contenders: []contender{
		side("ops"), {name: "Go", measure: side("ops-go").measure}, peer("Boost.Compute", "ops-boost"), peer("PyOpenCL", "ops-pyopencl"),
	},
	rows: slices.Concat(
		opsRows("Boost.Compute", below(1), "histogram"), opsRows("PyOpenCL", below(1), "histogram"), opsRows("Go", below(1)),
		[]row{{"GroupBy, 2²³ records into 1,000 structs", "ms", ours("group"), ref{"Go", "group"}, below(1)}},
	),
}

func isCPU(d clmem.DeviceInfo) bool { return d.Kind == "cpu" }

func opsRows(against string, goal target, lacking ...string) (rows []row) {
	for _, w := range opsWorkloads {
		if !slices.Contains(lacking, w.figure) {
			rows = append(rows, row{w.title, "ms", ours(w.figure), ref{against, w.figure}, goal})
		}
	}
	return rows
}

func opsOnDevice(ctx context.Context, rig *work.Rig, out figures) error {
	if err := makeAgain(rig, out); err != nil {
		return err
	}
	operations, err := work.Operations(rig.Device, opsLength)
	if err != nil {
		return err
	}
	return timeOnDevice(ctx, "", out, operations...)
}

// timeOnDevice gives each figure the operation's name, behind the prefix.
func timeOnDevice(ctx context.Context, prefix string, out figures, operations ...work.Operation) error {
	for _, op := range operations {
		cmd := op.Command()
		samples, err := work.Repeat(budget, work.Timed(func() error { return flow.Run(ctx, cmd) }))
		if err == nil {
			err = op.Check(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", op.Name, err)
		}
		out[prefix+op.Name] = samples.Median() * 1e3
	}
	return nil
}

// makeAgain goes before the large arrays are made. With those on the heap no collection would come
// in so short a time, and each command would be timed with the page faults of a growing heap.
func makeAgain(rig *work.Rig, out figures) error {
	const length, batch = 1 << 16, 100
	operations, err := work.Operations(rig.Device, length)
	if err != nil {
		return err
	}
	samples, err := work.Repeat(budget, work.Timed(func() error {
		for range batch {
			operations[0].Command()
		}
		return nil
	}))
	out["make"] = samples.Median() * 1e6 / batch
	return err
}

func opsInGo(_ context.Context, rig *work.Rig, out figures) error {
	operations, err := work.Operations(rig.Device, opsLength)
	if err != nil {
		return err
	}
	timeInGo("", out, operations...)
	return nil
}

func timeInGo(prefix string, out figures, operations ...work.Operation) {
	for _, op := range operations {
		samples, _ := work.Repeat(budget, work.Timed(func() error { op.InGo(); return nil }))
		out[prefix+op.Name] = samples.Median() * 1e3
	}
}
