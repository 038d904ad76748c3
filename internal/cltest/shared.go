package cltest

import (
	"errors"
	"sync"
	"testing"

	"github.com/clflow/clflow/clmem"
)

var shared = struct {
	sync.Mutex
	byName map[string]*clmem.Device
}{byName: map[string]*clmem.Device{}}

// Shared is Open for tests that neither close the device nor look at its Usage. All that give one name get one device,
// which Main closes. That saves most of a second, which PoCL takes over the first build for each device.
// To [Leaks] it is a leak, so it is not for packages that use simtest.
//
// On Oclgrind each test gets its own, since a device keeps the log that it was opened with.
func Shared(t testing.TB, name string, opts ...clmem.Option) *clmem.Device {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if d := shared.byName[name]; d != nil {
		return d
	}
	d, err := clmem.Open(opts...)
	if err != nil {
		t.Fatal(err)
	}
	if d.Info().Platform == "Oclgrind" {
		closeAfter(t, d)
	} else {
		shared.byName[name] = d
	}
	return d
}

func closeShared() (err error) {
	for _, d := range shared.byName {
		err = errors.Join(err, d.Close())
	}
	return err
}
