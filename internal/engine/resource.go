package engine

import "runtime"

// resource is something that commands use and that is freed when it is closed and they have ended.
type resource struct {
	Device *Device // never changes

	users    int
	closed   bool
	memory   *Memory         // nil for a program
	free     func()          // nil until it is adopted, and once it has been called
	orphaned runtime.Cleanup // closes it if the program can no longer reach it
}

// adopt makes the resource the device's to free.
func (d *Device) adopt(r *resource, free func()) {
	r.free = free
	d.resources[r] = struct{}{}
}

// closeWhenUnreachable has r closed when owner is collected. The engine must not point to owner.
func closeWhenUnreachable[T any](r *resource, owner *T) {
	if !r.closed {
		r.orphaned = runtime.AddCleanup(owner, (*resource).Close, r)
	}
}

func (r *resource) unuse() {
	r.users--
	if r.closed {
		r.Device.pokePool() // the users that are left may all be stalled
	}
	r.freeIfUnused()
}

func (r *resource) close() {
	if m := r.memory; m != nil && m.Parent != nil && !r.closed {
		m.Root.openSubs--
	}
	r.closed = true
	r.orphaned.Stop() // a pending cleanup would keep the whole device in memory
	r.orphaned = runtime.Cleanup{}
	if r.memory != nil && r.users > 0 {
		r.Device.budget.noteClosing(r.memory, true)
	}
	r.freeIfUnused()
}

func (r *resource) freeIfUnused() {
	if free := r.free; r.closed && r.users == 0 && free != nil {
		r.free = nil
		delete(r.Device.resources, r)
		free()
		announce()
	}
}

// Close frees the resource once the commands that use it have ended. It neither waits for them nor calls the driver.
func (r *resource) Close() {
	lock()
	defer unlock()
	r.close()
}
