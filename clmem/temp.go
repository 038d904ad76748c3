package clmem

import (
	"cmp"
	"reflect"

	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/layout"
)

// Temp returns a buffer of n elements that has memory only within a job. It never blocks or
// fails: a mistake surfaces when a command that uses it is started. It needs no Close, and has no Subs.
//
// Each job that names it gets memory of its own from a pool, which holds zeros unless it is [Uninitialized].
// So two starts of one graph do not wait for each other on its account, and its spoiled bytes end with the job.
// Queued jobs reuse memory in order, so that a thousand take about what a few do. The zeros cost nothing if its
// first use overwrites it all, except in a mapping, which the host clears.
//
// It counts in [Usage] and against the [Budget] while a job has it. If there is no room, the job waits for what running
// work will give back. Work behind a mapping that awaits its holder is not running. If nothing is, the job fails with [ErrBudget].
func Temp[T any](d *Device, n int, opts ...BufferOption) *Buffer[T] {
	device, spec, mistake := configure[T](d, engine.Spec{Dims: [3]int{n, 1, 1}}, opts)
	if spec.Element == nil {
		spec.Element = &layout.Element{Type: reflect.TypeFor[T](), Size: 1} // only to describe it
	}
	owner, err := device.NewTemp(spec)
	b := bufferOf[T](owner)
	err = cmp.Or(mistake, err)
	if err != nil {
		b.region = command.Faulty(b.region, allocationError[T]("Temp", spec, err))
	}
	return b
}
