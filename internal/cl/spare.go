package cl

import (
	"runtime"
	"strings"
	"sync"
	"time"
)

// onSpareThreads returns a Driver for LateStackWrite.
//
// PoCL-Remote keeps a synchronous request on the caller's stack. Its sending thread stores
// a timestamp there after the send, and on a busy machine that can be after the reply has
// come and the call has returned, when the stack holds another call's frames. So each call
// that may make such a request runs on a thread that is then left idle until the sender,
// which works in order, must have moved on.
func onSpareThreads(d Driver) Driver {
	s := &spareThreads{direct: d}
	s.Driver = Around(d, s.run)
	return s
}

const (
	// A thread rests for this many later calls, of which at least every other is a round trip,
	restingThreads = 8
	// or, if none come, for this long.
	restingTime = 200 * time.Millisecond
)

type spareThreads struct {
	Driver
	direct Driver
	unused sync.Map // each Mem that no command has named yet, since the first one allocates it

	mu      sync.Mutex
	resting [restingThreads]chan struct{}
	next    int
}

func (s *spareThreads) run(name string, call func() error) error {
	if !strings.HasPrefix(name, "clCreate") && !strings.HasPrefix(name, "clEnqueue") &&
		!strings.HasPrefix(name, "clRelease") && name != "clBuildProgram" {
		return call()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := call()
		rested := s.rest()
		result <- err
		select {
		case <-rested:
		case <-time.After(restingTime):
		}
	}()
	return <-result
}

// rest takes the place of the thread that has rested longest.
func (s *spareThreads) rest() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = (s.next + 1) % restingThreads
	if oldest := s.resting[s.next]; oldest != nil {
		close(oldest)
	}
	s.resting[s.next] = make(chan struct{})
	return s.resting[s.next]
}

func (s *spareThreads) CreateBuffer(c Context, spec BufferSpec) (Mem, error) {
	return s.created(s.Driver.CreateBuffer(c, spec))
}

func (s *spareThreads) CreateImage(c Context, spec ImageSpec) (Mem, error) {
	return s.created(s.Driver.CreateImage(c, spec))
}

func (s *spareThreads) Retain(m Mem) error {
	_, err := s.created(m, s.Driver.Retain(m))
	return err
}

func (s *spareThreads) created(m Mem, err error) (Mem, error) {
	if err == nil {
		s.unused.Store(m, nil)
	}
	return m, err
}

func (s *spareThreads) Enqueue(q Queue, c *Command) (Enqueued, error) {
	_, newDst := s.unused.LoadAndDelete(c.Dst)
	_, newSrc := s.unused.LoadAndDelete(c.Src)
	if newDst || newSrc {
		return s.Driver.Enqueue(q, c)
	}
	return s.direct.Enqueue(q, c)
}

func (s *spareThreads) Release(k Kind, h Handle) error {
	if k == KindEvent {
		return s.direct.Release(k, h)
	}
	s.unused.Delete(Mem(h))
	return s.Driver.Release(k, h)
}
