package backend

import (
	"cmp"
	"runtime"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

const (
	pieceSize = 4 << 20
	pieces    = 2 // one is uploaded while the next is downloaded
)

// Across is a copy between two contexts, through host memory, in overlapped pieces.
type Across struct {
	Dst, Src Side
	staging  int // a slot of the Lender
}

// Side is one end of a copy between contexts.
type Side struct {
	Context *Context
	Work    Work // it has only slots
	at      Operand
	detour  *Operand // host flags do not bind a Copy, so where they would bind its transfers, it goes through this
}

// NewSide describes bytes of b.
func NewSide(c *Context, b *Buffer, shape layout.Shape) Side {
	s := Side{Context: c, Work: c.NewWork()}
	s.at = s.Work.Operand(b, shape)
	if b.Flags&cl.HostFlags != 0 {
		s.detour = new(s.Work.Temporary(min(shape.Bytes(), pieceSize)))
	}
	return s
}

// NewAcross describes a copy from src to dst.
func NewAcross(dst, src Side) *Across {
	a := &Across{Dst: dst, Src: src}
	slots := &a.Lender().Work.Slots
	a.staging = len(*slots)
	*slots = append(*slots, Slot{Size: pieces * pieceSize, Pinned: true})
	return a
}

// Lender returns the side that provides the host memory. Pinning helps only a discrete device.
func (a *Across) Lender() *Side {
	if a.Src.Context.Info.Unified {
		return &a.Dst
	}
	return &a.Src
}

// Run makes the copy, with the memory that is bound to each side's slots.
func (a *Across) Run(dstSlots, srcSlots []*Buffer) (err error) {
	staging := srcSlots
	if a.Lender() == &a.Dst {
		staging = dstSlots
	}
	// If pinned memory is refused, ordinary memory serves this copy, and the next asks again.
	var host unsafe.Pointer
	if err := a.Lender().Context.Provide(staging[a.staging]); err == nil {
		host = staging[a.staging].Host
	} else {
		host = unsafe.Pointer(unsafe.SliceData(make([]byte, min(a.Dst.at.Shape.Bytes(), pieceSize)+pieceSize)))
		var pin runtime.Pinner
		defer pin.Unpin()
		pin.Pin(host)
	}

	var uploads [pieces]*sent
	await := func(half int) {
		if uploads[half] != nil {
			err = cmp.Or(err, uploads[half].await())
			uploads[half] = nil
		}
	}
	to, from := layout.Pair(a.Dst.at.Shape, a.Src.at.Shape)
	half := 0
	for piece := range to.Pieces(pieceSize) {
		staged := unsafe.Add(host, half*pieceSize)
		await(half)
		if err == nil {
			err = a.Src.transfer(cl.OpRead, from.Part(piece), staged, srcSlots).await()
		}
		if err != nil {
			break
		}
		uploads[half] = a.Dst.transfer(cl.OpWrite, to.Part(piece), staged, dstSlots)
		half = (half + 1) % pieces
	}
	for half := range pieces {
		await(half)
	}
	return err
}

// transfer sends one piece to or from the host.
func (s *Side) transfer(direction cl.Op, shape layout.Shape, staged unsafe.Pointer, slots []*Buffer) *sent {
	w, packed := s.Context.NewWork(), layout.Linear(0, shape.Bytes())
	w.Slots = s.Work.Slots
	if len(w.Slots) > 0 && w.Slots[len(w.Slots)-1].Pinned {
		w.Slots = w.Slots[:len(w.Slots)-1] // Run has seen to that one
	}
	at := s.at.At(shape)
	switch {
	case s.detour == nil && direction == cl.OpRead:
		w.Read(staged, packed, at)
	case s.detour == nil:
		w.Write(at, staged, packed)
	case direction == cl.OpRead:
		s.copy(&w, s.detour.At(packed), at)
		w.Read(staged, packed, s.detour.At(packed))
	default:
		w.Write(s.detour.At(packed), staged, packed)
		s.copy(&w, at, s.detour.At(packed))
	}
	return s.Context.send(s.Context.side, &w, slots)
}

// copy goes row by row where Work.Copy would want a temporary, since the slots are bound by now.
func (s *Side) copy(w *Work, dst, src Operand) {
	if !w.MishandledInRects(s.at) || dst.Shape.Contiguous() && src.Shape.Contiguous() {
		w.Copy(dst, src)
		return
	}
	to, from := layout.Pair(dst.Shape, src.Shape)
	for row := range to.Pieces(to.Width) {
		w.Copy(dst.At(to.Part(row)), src.At(from.Part(row)))
	}
}
