package cl

import (
	"cmp"
	"slices"
	"sync"
)

// freeingBetweenCommands returns a Driver for RacySubBuffers.
//
// PoCL walks a buffer's list of sub-buffers, without a lock, for each command on that buffer. The command
// also retains them all, so a thread of the driver's may be the one that frees a released sub-buffer.
// So ours is released only when it is the last reference, and never during an enqueue.
func freeingBetweenCommands(d Driver) Driver { return &subBuffers{Driver: d, parents: map[Mem]Mem{}} }

type subBuffers struct {
	Driver

	mu       sync.Mutex
	parents  map[Mem]Mem // of each sub-buffer that the driver has not been told to release
	unwanted []Mem       // those that the caller has released
	failure  error       // of a release that was put off
}

func (s *subBuffers) CreateSubBuffer(parent Mem, offset, size int) (Mem, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub, err := s.Driver.CreateSubBuffer(parent, offset, size)
	if err == nil {
		s.parents[sub] = parent
	}
	return sub, err
}

func (s *subBuffers) Enqueue(q Queue, c *Command) (Enqueued, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseIf(s.isIdle)
	return s.Driver.Enqueue(q, c)
}

func (s *subBuffers) Release(k Kind, h Handle) error {
	if k != KindMem {
		return s.Driver.Release(k, h)
	}
	isSub, err := s.giveUp(Mem(h))
	if isSub {
		return err
	}
	return cmp.Or(s.Driver.Release(k, h), err) // without the lock, since freeing a large buffer takes long
}

// giveUp releases the sub-buffers that it can, now that the caller has done with m.
func (s *subBuffers) giveUp(m Mem) (isSub bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, isSub = s.parents[m]
	switch {
	case !isSub:
		s.releaseIf(func(sub Mem) bool { return s.parents[sub] == m }) // no more commands come for it
	case s.isIdle(m):
		s.release(m)
	default:
		s.unwanted = append(s.unwanted, m)
	}
	err = s.failure
	s.failure = nil
	return isSub, err
}

func (s *subBuffers) isIdle(sub Mem) bool {
	info, err := s.Inspect(sub)
	return err == nil && info.References == 1
}

func (s *subBuffers) releaseIf(may func(Mem) bool) {
	s.unwanted = slices.DeleteFunc(s.unwanted, func(sub Mem) bool {
		goes := may(sub)
		if goes {
			s.release(sub)
		}
		return goes
	})
}

func (s *subBuffers) release(sub Mem) {
	delete(s.parents, sub)
	s.failure = cmp.Or(s.failure, s.Driver.Release(KindMem, Handle(sub)))
}
