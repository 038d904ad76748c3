package stage

import (
	"context"
	"sync"
)

// A gate holds the sources back while it is shut. It starts open, and is safe for concurrent use.
type gate struct {
	mu     sync.Mutex
	opened chan struct{} // nil while it is open
}

func (g *gate) set(isShut bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case isShut && g.opened == nil:
		g.opened = make(chan struct{})
	case !isShut && g.opened != nil:
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) isShut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened != nil
}

// await returns when the gate has been open, or ctx has ended.
func (g *gate) await(ctx context.Context) {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
}
