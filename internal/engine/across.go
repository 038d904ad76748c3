package engine

import (
	"cmp"
	"runtime"
	"sync"
	"unsafe"

	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/layout"
)

const (
	pieceSize = 4 << 20
	pieces    = 2 // one is uploaded while the next is downloaded
)

// staging is the host memory through which a device's copies to other devices pass, one copy at a time.
// Nothing in this file runs under the order's lock.
type staging struct {
	sync.Mutex
	handle cl.Mem
	host   unsafe.Pointer
}

func (s *staging) free(d *Device) error {
	if s.handle == 0 {
		return nil
	}
	return d.freePinned(s.handle, s.host)
}

func copyAcross(dst, src Region) (err error) {
	to, from := dst.memory().device, src.memory().device
	lender := from
	if from.Info.Unified {
		lender = to // pinning helps only a discrete device
	}
	lender.staging.Lock()
	defer lender.staging.Unlock()
	if lender.staging.handle == 0 {
		// If pinned memory is refused, ordinary memory serves this copy, and the next asks again.
		lender.staging.handle, lender.staging.host, _ = lender.createPinned(pieces * pieceSize)
	}
	host := lender.staging.host
	if host == nil {
		host = unsafe.Pointer(unsafe.SliceData(make([]byte, min(dst.shape.Bytes(), pieceSize)+pieceSize)))
		var pin runtime.Pinner
		defer pin.Unpin()
		pin.Pin(host)
	}

	var uploads [pieces]*flight
	land := func(slot int) {
		if uploads[slot] != nil {
			err, uploads[slot] = cmp.Or(err, uploads[slot].land()), nil
		}
	}
	dstShape, srcShape := layout.Pair(dst.place().shape, src.place().shape)
	slot := 0
	for piece := range dstShape.Pieces(pieceSize) {
		staged := unsafe.Add(host, slot*pieceSize)
		if land(slot); err == nil {
			_, err = from.runNow(from.side, func(s *sender) { s.stage(downloadLane, src.memory(), srcShape.Part(piece), staged) })
		}
		if err != nil {
			break
		}
		uploads[slot] = to.fly(to.side, func(s *sender) { s.stage(uploadLane, dst.memory(), dstShape.Part(piece), staged) })
		slot = (slot + 1) % pieces
	}
	for slot := range pieces {
		land(slot)
	}
	return err
}

// stage transfers one piece. Host flags do not bind a Copy, so where they would bind the transfer, it takes a detour.
func (s *sender) stage(direction lane, m *Memory, shape layout.Shape, staged unsafe.Pointer) {
	at, packed := place{m.handle, shape}, layout.Linear(0, shape.Bytes())
	if m.Flags&cl.HostFlags == 0 {
		s.transfer(direction, at, staged, packed)
		return
	}
	detour := s.temporary(shape.Bytes(), nil)
	if direction == downloadLane {
		s.copy(detour, at)
	}
	s.transfer(direction, detour, staged, packed)
	if direction == uploadLane {
		s.copy(at, detour)
	}
}
