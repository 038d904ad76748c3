package agg

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/stage/internal/store"
)

// A device is where a Group's kernels run.
type device struct {
	*clmem.Device
	*design
	name    string
	tuning  algo.Tuning
	source  string
	idle    *expr.Plan // with no records, for the kernels that read none
	secrets []uint64   // of the hash
}

func newSecrets() []uint64 { return []uint64{rand.Uint64() | 1, rand.Uint64() | 1} }

// begin starts a command. A fault in the user's code spoils result.
func (d *device) begin(verb string, result command.Regional, plan *expr.Plan) algo.Launcher {
	return algo.Begin(verb, result, plan, d.source)
}

// stretches divides n things among work-items.
func (d *device) stretches(n int) (stretch, workItems int) {
	stretch = 1
	if !d.tuning.GPU {
		stretch = max(d.tuning.MinBlock/4, divideUp(n, d.tuning.MaxBlocks), 1)
	}
	return stretch, divideUp(n, stretch)
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// memory is buffers that are freed together. After one has failed, it makes no more.
type memory struct {
	frees []func()
	err   error
}

// allocate returns a buffer that holds anything, unless zeroed is set. It has at least two elements: see entry_of.
func allocate[T any](m *memory, d *device, n int, zeroed bool) *clmem.Buffer[T] {
	if m.err != nil {
		return nil
	}
	opts := []clmem.BufferOption{clmem.Name(d.name + " table")}
	if !zeroed {
		opts = append(opts, clmem.Uninitialized())
	}
	buffer, err := clmem.New[T](d.Device, max(n, 2), opts...)
	if err == nil {
		m.frees = append(m.frees, func() { store.CloseAndWait(buffer) })
	}
	if errors.Is(err, clmem.ErrInvalid) || n > expr.MaxLen {
		err = fmt.Errorf("%w: it needs a larger buffer than the device has", clmem.ErrBudget)
	}
	m.err = cmp.Or(m.err, err)
	return buffer
}

// free waits for the commands on the buffers, which must have been started.
func (m *memory) free() {
	for _, free := range m.frees {
		free()
	}
	*m = memory{}
}

func temp[T any](d *device, n int) *clmem.Buffer[T] {
	return clmem.Temp[T](d.Device, n, clmem.Uninitialized())
}
