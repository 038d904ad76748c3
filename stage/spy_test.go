package stage_test

import (
	"sync"

	"github.com/clflow/clflow/internal/cl"
)

// A driverSpy notes what a pipeline asks of the driver.
type driverSpy struct {
	cl.Driver

	mu      sync.Mutex
	buffers map[cl.Mem]cl.BufferSpec
	made    int
	pinned  [][2]uintptr // the spans of mapped host-memory buffers
	moved   [2]int       // transfers from pinned memory, and from other memory
	maps    map[cl.Mem]map[mapCall]bool
}

type mapCall struct {
	size  int
	flags cl.MapFlags
}

func (s *driverSpy) watch(d cl.Driver) cl.Driver {
	s.Driver, s.buffers, s.maps = d, map[cl.Mem]cl.BufferSpec{}, map[cl.Mem]map[mapCall]bool{}
	return s
}

func (s *driverSpy) CreateBuffer(c cl.Context, spec cl.BufferSpec) (cl.Mem, error) {
	mem, err := s.Driver.CreateBuffer(c, spec)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers[mem], s.maps[mem] = spec, map[mapCall]bool{}
	s.made++
	return mem, err
}

func (s *driverSpy) Enqueue(q cl.Queue, c *cl.Command) (cl.Enqueued, error) {
	result, err := s.Driver.Enqueue(q, c)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c.Op {
	case cl.OpMap:
		s.maps[c.Dst][mapCall{c.Size[0], c.Map}] = true
		if at := uintptr(result.Mapped); s.buffers[c.Dst].Flags&cl.AllocHostPtr != 0 {
			s.pinned = append(s.pinned, [2]uintptr{at, at + uintptr(c.Size[0])})
		}
	case cl.OpRead, cl.OpWrite:
		kind := 1
		for _, span := range s.pinned {
			if at := uintptr(c.Host); at >= span[0] && at < span[1] {
				kind = 0
			}
		}
		s.moved[kind]++
	}
	return result, err
}

func (s *driverSpy) transfers() [2]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.moved
}
