package engine

import "github.com/clflow/clflow/internal/cl"

// Handles returns the driver's context and device, unless the device is closed or lost.
func (d *Device) Handles() (cl.Context, cl.Device, error) {
	lock()
	defer unlock()
	if err := d.unusable(); err != nil {
		return 0, 0, err
	}
	return d.Backend.Handle(), d.Backend.Info.Handle, nil
}

// Inspect describes a foreign memory object, or says why it cannot be adopted.
func (d *Device) Inspect(handle cl.Mem) (info cl.MemInfo, err error) {
	lock()
	defer unlock()
	err = d.useDriverUnlocking(func() (err error) {
		info, err = d.Backend.Inspect(handle)
		return err
	})
	return info, err
}

// AdoptBuffer makes a buffer of a handle that has passed Inspect. The spec's flags may be stricter than the driver's.
func (d *Device) AdoptBuffer(spec Spec, handle cl.Mem, info cl.MemInfo) (*Owner, error) {
	m, err := d.describe(spec, "adopted")
	if err != nil {
		return nil, err
	}
	m.host, m.WrappedAt = info.Host, uintptr(info.Host)
	return m.allocate(func() error { return d.Backend.Adopt(m.Buffer, handle) })
}
