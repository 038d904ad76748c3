//go:build unix

package crash

import (
	"fmt"
	"slices"
	"sync"
)

// A phase is a part of a life.
type phase string

const (
	starting phase = "start" // before the first chunk, so with the delivery of what is owed
	working  phase = "work"
	ending   phase = "end" // once the last window has closed
)

// A point is a call of the disk, or a request to a broker. Saves are timed, so lives differ in how many of those they make.
// A number within a phase and a kind names much the same point in each.
type point struct {
	phase phase
	what  string
	n     int // from 0
}

func (p point) String() string { return fmt.Sprintf("%s, %s %d", p.phase, p.what, p.n) }

// A course follows a life from point to point.
type course struct {
	mu     sync.Mutex
	phase  phase
	points []point
}

func newCourse() *course { return &course{phase: starting} }

func (c *course) enter(next phase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase != ending {
		c.phase = next
	}
}

func (c *course) reach(what string) point {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := point{phase: c.phase, what: what}
	for slices.Contains(c.points, p) {
		p.n++
	}
	c.points = append(c.points, p)
	return p
}

// follow takes a worker's step.
func (c *course) follow(step string) {
	if next, ok := map[string]phase{stepChunk: working, stepEnding: ending}[step]; ok {
		c.enter(next)
	}
}

// worthTrying leaves out what follows the first save of a run that resumes, since that is as in any run.
func (c *course) worthTrying(resumes bool) []point {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.points), func(at point) bool { return resumes && at.phase != starting && at.n > 0 })
}

func never(point) bool { return false }
