// Package clsim is a simulated OpenCL driver for tests. It is a test double, and never a back end.
//
// It takes every liberty that OpenCL allows. Commands run in any order that the queues and wait
// lists permit, and not before they are flushed. Memory that OpenCL leaves undefined is poisoned.
// Whatever OpenCL forbids, or real drivers get wrong, is reported by [Sim.Misuse].
//
// It has no goroutine: commands run inside driver calls or, after [Sim.SetSpeed], on timers. So it works in a synctest bubble.
package clsim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/clflow/clflow/internal/cl"
)

// Injected is the code of every failure that a test asks for.
const Injected = cl.OutOfResources

const (
	align       = 4
	invalidCall = cl.InvalidValue
	// firstHandle keeps handles out of the first page, where Go takes an unsafe.Pointer for corruption.
	firstHandle = 1 << 16
)

// Sim implements cl.Driver. It is safe for concurrent use.
type Sim struct {
	mu      sync.Mutex
	changed sync.Cond // a command has ended, or may have become able to run
	random  *rand.Rand
	kernels []Kernel

	objects  map[cl.Handle]any
	last     cl.Handle // handles are never reused, so that a stale one is always caught
	queues   []*queue
	mappings []*mapping
	misuses  []error
	vanished [models]bool

	speed *Speed // nil without a clock
	busy  [models][engines]bool

	paused  bool
	blocked int // enqueue calls that wait for the device
	holds   []*hold
	refuses func(Command) bool

	stats                 Stats
	failCall, failCommand int

	recording bool
	log       Log
}

// Stats counts what the driver has been asked.
type Stats struct {
	Calls, Commands int
	Polls           int // calls of Ended
	Waiting         int // callers that are blocked now
	Blocking        int // enqueue calls that waited for their commands
	Faults          int // failures injected by FailCall and FailCommand

	DeviceBytes int           // that live buffers and images take of the devices' own memory
	PeakBytes   int           // the most that DeviceBytes has been
	Spun        time.Duration // that calls have waited in a driver whose waits spin
}

// Command is what tests see of an enqueued command.
type Command struct {
	Op     cl.Op
	Number int    // among all that the driver has taken, counting from 1
	Bytes  int    // moved, filled or mapped
	Offset int    // of the destination, in its buffer
	Kernel string // its name

	Pageable bool // it moves host memory that the driver has not pinned
	Blocks   bool // its enqueue call waits for it to end
}

type hold struct {
	matches  func(Command) bool
	released bool
}

type context struct {
	model  Model
	handle cl.Context
}

// New returns a driver whose choices come from seed. Every program that it builds has the given kernels.
func New(seed uint64, kernels ...Kernel) *Sim {
	s := &Sim{random: rand.New(rand.NewPCG(seed, 0)), kernels: kernels, objects: map[cl.Handle]any{}, last: firstHandle}
	s.changed.L = &s.mu
	return s
}

// Misuse returns what the driver has been asked that it should not have been.
func (s *Sim) Misuse() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.misuses...)
}

// Stats returns the counts so far.
func (s *Sim) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// FailCall has the nth call fail, counting from 1. It does nothing, unless it is a Release.
func (s *Sim) FailCall(n int) { s.set(func() { s.failCall = n }) }

// FailCommand has the nth command that is enqueued fail when it runs, counting from 1. So do those
// that wait for it, and those behind it in its queue until the host has been told.
func (s *Sim) FailCommand(n int) { s.set(func() { s.failCommand = n }) }

// Refuse has Enqueue fail for the commands that match. The function must not call s.
func (s *Sim) Refuse(matches func(Command) bool) { s.set(func() { s.refuses = matches }) }

// Pause stops all commands from running, or lets them go on. They also go on while an enqueue
// call blocks, since its caller may be the one who is to end the pause.
func (s *Sim) Pause(paused bool) { s.set(func() { s.paused = paused }) }

func (s *Sim) stopped() bool { return s.paused && s.blocked == 0 }

// Hold keeps matching commands that are enqueued from now on from running, until release is called.
// That is how a command is slow. The function must not call s.
func (s *Sim) Hold(matches func(Command) bool) (release func()) {
	h := &hold{matches: matches}
	s.set(func() { s.holds = append(s.holds, h) })
	return func() { s.set(func() { h.released = true }) }
}

func (s *Sim) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.keepBusy()
	s.changed.Broadcast()
}

// call is one driver call, during which the device may get on with its work.
func call[T any](s *Sim, name string, body func() T) (result T, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		switch value := recover().(type) {
		case nil:
		case rejection:
			if value.misuse != nil {
				s.report("%s: %w", name, value.misuse)
			}
			err = &cl.Error{Op: name, Code: value.code}
		default:
			panic(value)
		}
	}()
	if s.random.IntN(4) == 0 && !s.stopped() {
		s.step()
	}
	s.stats.Calls++
	if s.stats.Calls == s.failCall {
		s.stats.Faults++
		reject(Injected)
	}
	return body(), nil
}

// do is call for those that return only an error.
func do(s *Sim, name string, body func()) error {
	_, err := call(s, name, func() struct{} { body(); return struct{}{} })
	return err
}

// rejection is the panic that ends a call with an error. It never leaves the package.
type rejection struct {
	code   int32
	misuse error
}

func reject(code int32) { panic(rejection{code: code}) }

// require rejects the call as misuse unless ok.
func require(ok bool, what string) {
	if !ok {
		panic(rejection{invalidCall, errors.New(what)})
	}
}

// report notes misuse that a real driver would let pass.
func (s *Sim) report(format string, args ...any) {
	const kept = 10
	if len(s.misuses) < kept {
		s.misuses = append(s.misuses, fmt.Errorf(format, args...))
	}
}

func add[H ~uintptr](s *Sim, object any) H {
	s.last++
	s.objects[s.last] = object
	return H(s.last)
}

func find[T any, H ~uintptr](s *Sim, handle H) *T {
	object, ok := s.objects[cl.Handle(handle)].(*T)
	if !ok {
		require(false, fmt.Sprintf("stale handle: %#x is no live %T", uintptr(handle), handle))
	}
	return object
}

// Devices implements cl.Driver.
func (s *Sim) Devices() ([]cl.DeviceInfo, error) {
	return call(s, "clGetDeviceIDs", func() (infos []cl.DeviceInfo) {
		for m := range models {
			infos = append(infos, m.info())
		}
		return infos
	})
}

// Available implements cl.Driver.
func (s *Sim) Available(d cl.Device) (bool, error) {
	return call(s, "clGetDeviceInfo", func() bool { return !s.vanished[d-1] })
}

// CreateContext implements cl.Driver.
func (s *Sim) CreateContext(d cl.Device) (cl.Context, error) {
	return call(s, "clCreateContext", func() cl.Context {
		c := &context{model: Model(d - 1)}
		c.handle = add[cl.Context](s, c)
		return c.handle
	})
}

// Release implements cl.Driver.
func (s *Sim) Release(kind cl.Kind, h cl.Handle) error {
	defer s.set(func() {
		if m, ok := s.objects[h].(*memory); ok && m.retains > 0 {
			m.retains--
		} else {
			delete(s.objects, h)
		}
	})
	return do(s, "clRelease", func() {
		switch kind {
		case cl.KindContext:
			find[context](s, cl.Context(h))
		case cl.KindQueue:
			require(len(find[queue](s, cl.Queue(h)).pending) == 0, "the queue has unfinished commands")
		case cl.KindMem:
			if m := find[memory](s, cl.Mem(h)); m.retains == 0 {
				s.free(m)
				s.note(Call{Name: "clReleaseMemObject", Command: Command{Bytes: m.size}})
			}
		case cl.KindProgram:
			find[program](s, cl.Program(h))
		case cl.KindKernel:
			find[kernel](s, cl.Kernel(h))
		case cl.KindEvent:
			find[command](s, cl.Event(h))
		}
	})
}
