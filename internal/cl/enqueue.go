package cl

import "unsafe"

const (
	nonBlocking = 0

	eventStatus   = 0x11D3
	profileQueued = 0x1280
	profileStart  = 0x1282
	profileEnd    = 0x1283
)

// Enqueue implements Driver.
func (l *library) Enqueue(q Queue, c *Command) (Enqueued, error) {
	fr := newFrame()
	defer fr.free()

	var waits, event uintptr
	if len(c.Waits) > 0 {
		fr.waits = append(fr.waits[:0], c.Waits...)
		waits = uintptr(unsafe.Pointer(&fr.waits[0]))
	}
	if c.WantEvent {
		event = uintptr(unsafe.Pointer(&fr.event))
	}
	f := l.enqueue[c.Op]
	args := fr.appendOperands(append(fr.args[:0], uintptr(q)), c)
	args = append(args, uintptr(len(c.Waits)), waits, event)

	var mapped uintptr
	if c.Op == OpMap {
		mapped = fr.call(f, append(args, uintptr(unsafe.Pointer(&fr.code)))...)
	} else {
		fr.code = int32(fr.call(f, args...))
	}
	if err := f.check(fr.code); err != nil {
		return Enqueued{}, err
	}
	return Enqueued{Event: fr.event, Mapped: Pointer(mapped)}, nil
}

// appendOperands adds the arguments that lie between the queue and the wait list.
func (fr *frame) appendOperands(args []uintptr, c *Command) []uintptr {
	dst, src, host := uintptr(c.Dst), uintptr(c.Src), uintptr(c.Host)
	to, from, size := uintptr(c.To.Offset), uintptr(c.From.Offset), uintptr(c.Size[0])
	switch c.Op {
	case OpWrite:
		return append(args, dst, nonBlocking, to, size, host)
	case OpRead:
		return append(args, src, nonBlocking, from, size, host)
	case OpCopy:
		return append(args, src, dst, from, to, size)
	case OpWriteRect:
		return append(fr.appendRect(append(args, dst, nonBlocking), c.To, c.From, c.Size), host)
	case OpReadRect:
		return append(fr.appendRect(append(args, src, nonBlocking), c.From, c.To, c.Size), host)
	case OpCopyRect:
		return fr.appendRect(append(args, src, dst), c.From, c.To, c.Size)
	case OpFill:
		return append(args, dst, fr.hold(c.Pattern), uintptr(len(c.Pattern)), to, size)
	case OpZeroImage:
		return append(args, dst, fr.triple(2, [3]int{}), fr.triple(0, c.Origin), fr.triple(1, c.Size))
	case OpCopyToImage:
		return append(args, src, dst, from, fr.triple(0, c.Origin), fr.triple(1, c.Size))
	case OpCopyFromImage:
		return append(args, src, dst, fr.triple(0, c.Origin), fr.triple(1, c.Size), to)
	case OpCopyImage:
		return append(args, src, dst, fr.triple(2, c.SrcOrigin), fr.triple(0, c.Origin), fr.triple(1, c.Size))
	case OpMap:
		return append(args, dst, nonBlocking, uintptr(c.Map), to, size)
	case OpUnmap:
		return append(args, dst, host)
	case OpKernel:
		var local uintptr
		if c.Range.Local[0] != 0 {
			local = fr.triple(2, c.Range.Local)
		}
		return append(args, uintptr(c.Kernel), uintptr(c.Range.Rank),
			fr.triple(0, c.Range.Offset), fr.triple(1, c.Range.Global), local)
	default:
		return args
	}
}

func (fr *frame) appendRect(args []uintptr, first, second Place, size [3]int) []uintptr {
	return append(args, fr.triple(0, first.origin()), fr.triple(1, second.origin()), fr.triple(2, size),
		uintptr(first.RowPitch), uintptr(first.SlicePitch), uintptr(second.RowPitch), uintptr(second.SlicePitch))
}

func (p Place) origin() [3]int {
	inSlice := p.Offset % p.SlicePitch
	return [3]int{inSlice % p.RowPitch, inSlice / p.RowPitch, p.Offset / p.SlicePitch}
}

// Flush implements Driver.
func (l *library) Flush(q Queue) error {
	fr := newFrame()
	defer fr.free()
	return fr.check(l.flush, uintptr(q))
}

// Finish implements Driver.
func (l *library) Finish(q Queue) error { return l.finish.call(uintptr(q)) }

// Wait implements Driver.
func (l *library) Wait(e Event) error {
	fr := newFrame()
	defer fr.free()
	fr.event = e
	err := fr.check(l.waitForEvents, 1, uintptr(unsafe.Pointer(&fr.event)))
	if err != nil && Code(err) == WaitListFailure {
		// The event's status names the cause, where the driver keeps one.
		if _, cause := l.Ended(e); cause != nil {
			return cause
		}
	}
	return err
}

// Ended implements Driver.
func (l *library) Ended(e Event) (bool, error) {
	value, err := word(l.getEvent, Handle(e), eventStatus, 4)
	if status := int32(value); err == nil && status < 0 {
		return true, &Error{Op: "command execution", Code: status}
	}
	return err == nil && value == 0, err
}

// Times implements Driver.
func (l *library) Times(e Event) (Times, error) {
	var readings [3]uint64
	for i, name := range [...]uintptr{profileQueued, profileStart, profileEnd} {
		var err error
		readings[i], err = word(l.getProfile, Handle(e), name, 8)
		if err != nil {
			return Times{}, err
		}
	}
	return Times{Queued: readings[0], Start: readings[1], End: readings[2]}, nil
}
