package stage

import (
	"reflect"
	"sync"
)

// A Var carries one host value with each chunk, from the source through the steps to the sinks:
// a frame's header, say, or the messages to acknowledge. The zero Var is ready to use. It must not
// be copied after its first use.
type Var[M any] struct {
	_ [0]sync.Mutex // has go vet report copies
	_ byte          // gives each Var its own address
}

// vars has a chunk's values: for each *Var[M], an *M.
type vars map[any]any

// At returns chunk c's value, which lives as long as c. It starts as M's zero value, but in a closing chunk as a
// copy of the value in the last chunk of the group. A chunk's sources, steps, Go stages and sinks run one after the other, so handing the
// value on needs no lock. Several sources run at the same time, however, and so do several sinks.
func (v *Var[M]) At(c *Chunk) *M {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.vars[v].(*M)
	if !ok {
		if c.vars == nil {
			c.vars = vars{}
			c.slot.run.hasVars.Store(true)
		}
		value = new(M)
		c.vars[v] = value
	}
	return value
}

func (all vars) clone() vars {
	copies := make(vars, len(all))
	for v, value := range all {
		original := reflect.ValueOf(value).Elem()
		duplicate := reflect.New(original.Type())
		duplicate.Elem().Set(original)
		copies[v] = duplicate.Interface()
	}
	return copies
}

// keepVars is for a chunk that has passed all its legs. It keeps the values for a closing chunk, before the sinks can change them.
func (r *run) keepVars(c *Chunk) {
	if !r.plan.keepsVars {
		return
	}
	defer close(c.computed)
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.hasInput() && c.ctx.Err() == nil && c.vars != nil && c.seq >= r.keptSeq {
		r.keptVars = c.vars.clone()
		r.keptSeq = c.seq
	}
}

// inheritVars gives a closing chunk its values. Any leg may set one, so it waits for the chunk
// before it to pass them all, unless an earlier group has shown that the pipeline has no Vars.
func (r *run) inheritVars(c *Chunk) {
	previous := c.previous
	c.previous = nil
	if previous == nil || r.closedGroup.Load() && !r.hasVars.Load() {
		return
	}
	<-previous.computed
	r.closedGroup.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keptVars != nil {
		c.vars = r.keptVars.clone()
	}
}
