package backend

import (
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

// Encoder turns Work into driver calls. Between Begin and End, the first call that the
// driver takes carries the wait list. It is for one goroutine at a time, and allocates only to grow.
type Encoder struct {
	// Enqueued is the event, once one has been asked for and given, and the address of the last map.
	cl.Enqueued
	// SubBuffers are to be released when the work has ended. The caller empties the list.
	SubBuffers []cl.Mem

	context *Context
	queue   cl.Queue
	waits   []cl.Event

	call    cl.Command // filled in, and kept back until it is known whether it is the last
	pending bool
	err     error // after a failure, the rest of a Work is skipped

	windows []window // scratch space for a launch
	handle  [HandleSize]byte
}

// Bindings is what differs between two runs of one Work.
type Bindings struct {
	Slots []*Buffer
	Refs  []byte // the values of a launch's Ref arguments, one after another
}

// Begin starts a run of calls on one of c's queues.
func (e *Encoder) Begin(c *Context, q *Queue, waits []cl.Event) {
	e.context = c
	e.queue = q.Handle
	e.waits = waits
	e.Enqueued = cl.Enqueued{}
}

// Encode enqueues the work. If the driver refuses a call, the earlier ones stand.
func (e *Encoder) Encode(w *Work, with Bindings, wantEvent bool) error {
	if len(w.Slots) > 0 {
		if err := e.context.Provide(with.Slots[:len(w.Slots)]...); err != nil {
			return err
		}
	}
	for i := range w.Instrs {
		e.encode(&w.Instrs[i], &with)
	}
	return e.finish(wantEvent)
}

// Unmap enqueues the end of the mapping that w made.
func (e *Encoder) Unmap(w *Work, with Bindings, mapped unsafe.Pointer) error {
	e.encode(&Instr{Op: cl.OpUnmap, Dst: w.Instrs[0].Dst, Host: mapped, bytes: w.Instrs[0].bytes}, &with)
	return e.finish(true)
}

// End enqueues a marker if no call has carried the wait list, or given the event that is wanted.
func (e *Encoder) End(wantEvent bool) error {
	if len(e.waits) == 0 && (!wantEvent || e.Event != 0) {
		return nil
	}
	e.next(cl.OpMarker)
	return e.finish(wantEvent)
}

func (e *Encoder) finish(wantEvent bool) (err error) {
	e.enqueuePending(wantEvent)
	err = e.err
	e.err = nil
	return err
}

// next returns a blank call for the caller to fill in.
func (e *Encoder) next(op cl.Op) *cl.Command {
	e.enqueuePending(false)
	e.call.Op = op
	e.pending = true
	return &e.call
}

func (e *Encoder) enqueuePending(wantEvent bool) {
	if !e.pending {
		return
	}
	if e.err == nil {
		e.call.Waits = e.waits
		e.call.WantEvent = wantEvent
		e.Enqueued, e.err = e.context.driver.Enqueue(e.queue, &e.call)
		if e.err == nil {
			e.waits = nil
		}
	}
	e.call = cl.Command{} // a stale pointer would keep a slice or a program from being collected
	e.pending = false
}

func (e *Encoder) encode(i *Instr, with *Bindings) {
	switch i.Op {
	case cl.OpKernel:
		e.launch(i.Launch, with)
	case cl.OpCopy, cl.OpWrite, cl.OpRead:
		e.move(i, with)
	case cl.OpFill, cl.OpMap, cl.OpUnmap:
		dst, c := i.Dst.buffer(with.Slots), e.next(i.Op)
		c.Dst = dst.Handle
		c.To.Offset = dst.Base + i.Dst.Shape.Offset
		c.Size[0] = i.bytes
		c.Pattern = i.Pattern
		c.Map = i.Map
		c.Host = i.Host
	case cl.OpZeroImage, cl.OpCopyToImage, cl.OpCopyFromImage, cl.OpCopyImage:
		e.image(i, with)
	default:
		panic("clflow: bug: no encoding for " + i.Op.String())
	}
}

func (e *Encoder) image(i *Instr, with *Bindings) {
	dst, to := i.Dst.Resolve(with.Slots)
	c := e.next(i.Op)
	c.Dst = dst
	c.To.Offset = to.Offset
	c.Origin = i.Pixels.DstOrigin
	c.SrcOrigin = i.Pixels.SrcOrigin
	c.Size = i.Pixels.Size
	if i.Src != (Operand{}) {
		src, from := i.Src.Resolve(with.Slots)
		c.Src = src
		c.From.Offset = from.Offset
	}
	if i.Op == cl.OpCopyFromImage {
		c.Origin = c.SrcOrigin
	}
}

// ends is the two sides of a copy or a transfer.
type ends struct {
	dst, src         cl.Mem // one is 0 in a transfer
	dstBase, srcBase int    // where the shapes count from
	host             unsafe.Pointer
}

// move makes a linear call if it can, and else the rectangular ones that the driver gets right.
func (e *Encoder) move(i *Instr, with *Bindings) {
	m, rect := ends{host: i.Host}, cl.OpCopyRect
	if i.Op == cl.OpRead {
		rect = cl.OpReadRect
	} else {
		dst := i.Dst.buffer(with.Slots)
		m.dst, m.dstBase = dst.Handle, dst.Base
	}
	if i.Op == cl.OpWrite {
		rect = cl.OpWriteRect
	} else {
		src := i.Src.buffer(with.Slots)
		m.src, m.srcBase = src.Handle, src.Base
	}
	if !i.hasGaps {
		e.moveOnce(&m, i.Op, &i.Dst.Shape, &i.Src.Shape).Size = [3]int{i.bytes, 1, 1}
		return
	}

	to, from := layout.Pair(i.Dst.Shape, i.Src.Shape)
	movePart := func(op cl.Op, part layout.Piece) {
		e.moveOnce(&m, op, new(to.Part(part)), new(from.Part(part))).Size = part.Size
	}
	quirks := e.context.Quirks
	gapsOnHost := m.dst == 0 && !to.Contiguous() || m.src == 0 && !from.Contiguous()
	switch {
	case quirks.Has(cl.NoRects) || quirks.Has(cl.PackedHostRects) && gapsOnHost:
		for row := range to.Pieces(to.Width) {
			movePart(i.Op, row)
		}
	case quirks.Has(cl.SquareRects) && to.Rows > 1 && to.Rows == to.RowPitch && to.Rows == from.RowPitch:
		movePart(rect, layout.Piece{Size: [3]int{to.Width, to.Rows - 1, to.Slices}})
		movePart(rect, layout.Piece{Origin: [3]int{0, to.Rows - 1, 0}, Size: [3]int{to.Width, 1, to.Slices}})
	default:
		e.moveOnce(&m, rect, &to, &from).Size = [3]int{to.Width, to.Rows, to.Slices}
	}
}

func (e *Encoder) moveOnce(m *ends, op cl.Op, to, from *layout.Shape) *cl.Command {
	c := e.next(op)
	c.Dst, c.To = m.dst, cl.Place{Offset: m.dstBase + to.Offset, RowPitch: to.RowPitch, SlicePitch: to.SlicePitch}
	c.Src, c.From = m.src, cl.Place{Offset: m.srcBase + from.Offset, RowPitch: from.RowPitch, SlicePitch: from.SlicePitch}
	// Linear calls have no host offset, so the pointer carries it for every call.
	if m.dst == 0 {
		c.Host = unsafe.Add(m.host, to.Offset)
		c.To.Offset = 0
	} else if m.src == 0 {
		c.Host = unsafe.Add(m.host, from.Offset)
		c.From.Offset = 0
	}
	return c
}
