package algo

import (
	"sync"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Other packages that have kernels of their own cut up their work in the same way, and keep their programs here.

// TuningOf takes a device that came from Open.
func TuningOf(d *clmem.Device) Tuning { return deviceOf(d).Tuning }

// Built returns the device's program of the given name, which it builds the first time.
func Built(d *clmem.Device, name string, build func() (*flow.Program, error)) (*flow.Program, error) {
	others := &deviceOf(d).others
	kept, _ := others.LoadOrStore(name, sync.OnceValues(build))
	once, _ := kept.(func() (*flow.Program, error))
	program, err := once()
	if err != nil {
		others.Delete(name) // the compiler may only have lacked descriptors
	}
	return program, err
}
