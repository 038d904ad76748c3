package cl

import (
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// function is an entry point of the loaded library.
type function struct {
	name    string
	address uintptr
}

func (f function) check(code int32) error {
	if code == 0 {
		return nil
	}
	return &Error{Op: f.name, Code: code}
}

// call calls a function that returns an error code.
//
//go:uintptrescapes
func (f function) call(args ...uintptr) error {
	code, _, _ := purego.SyscallN(f.address, args...)
	return f.check(int32(code))
}

// create calls a function that returns an object and takes, after args, a pointer to an error code.
//
//go:uintptrescapes
func (f function) create(args ...uintptr) (Handle, error) {
	fr := newFrame()
	defer fr.free()
	handle := fr.call(f, append(args, uintptr(unsafe.Pointer(&fr.code)))...)
	if err := f.check(fr.code); err != nil {
		return 0, err
	}
	return Handle(handle), nil
}

// frame is heap memory for the arguments and results of one call. The driver
// needs addresses that do not move, and pooling them keeps the calls made for
// each command free of allocations.
type frame struct {
	args    [14]uintptr
	triples [3][3]uintptr
	waits   []Event
	event   Event
	code    int32
	word    uint64
	bytes   []byte
}

var frames = sync.Pool{New: func() any { return new(frame) }}

func newFrame() *frame {
	fr, _ := frames.Get().(*frame)
	fr.event, fr.code, fr.word = 0, 0, 0
	return fr
}

func (fr *frame) free() { frames.Put(fr) }

// call leaves it to the caller to keep alive whatever args point to.
func (fr *frame) call(f function, args ...uintptr) uintptr {
	n := copy(fr.args[:], args)
	result, _, _ := purego.SyscallN(f.address, fr.args[:n]...)
	return result
}

func (fr *frame) check(f function, args ...uintptr) error {
	return f.check(int32(fr.call(f, args...)))
}

// triple stores a size_t[3] in the given slot and returns its address.
func (fr *frame) triple(slot int, v [3]int) uintptr {
	fr.triples[slot] = [3]uintptr{uintptr(v[0]), uintptr(v[1]), uintptr(v[2])}
	return uintptr(unsafe.Pointer(&fr.triples[slot]))
}

// hold copies b into the frame and returns the copy's address, or 0 if b is empty.
func (fr *frame) hold(b []byte) uintptr {
	if len(b) == 0 {
		return 0
	}
	fr.bytes = append(fr.bytes[:0], b...)
	return uintptr(unsafe.Pointer(&fr.bytes[0]))
}

// Pointer turns an address that the driver returned into a pointer. The memory
// is the driver's, or Go memory that is pinned, so it cannot have moved.
func Pointer(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
