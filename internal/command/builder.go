package command

import (
	"cmp"
	"fmt"

	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/errs"
)

// builder is one command, with all that it needs in one allocation.
type builder struct {
	engine.Command
	self  Node
	title title
}

// title names a command.
type title struct {
	verb     string
	dst, src *use
}

func (t *title) String() string {
	switch {
	case t.dst != nil && t.src != nil:
		return fmt.Sprintf("%s %s to %s", t.verb, t.src, t.dst)
	case t.dst != nil || t.src != nil:
		return t.verb + " " + cmp.Or(t.dst, t.src).String()
	}
	return t.verb
}

// use is a region as a command's access knows it. It keeps the region's memory from being collected.
type use struct {
	region    Region
	footprint engine.Footprint
}

func (u *use) String() string { return Describe(u.region) }

func newBuilder(verb string) *builder {
	b := &builder{title: title{verb: verb}}
	b.Name, b.self = &b.title, Node{command: &b.Command, size: 1}
	return b
}

// Invalid returns a command that Start refuses with err.
func Invalid(name string, err error) *Node {
	b := newBuilder(name)
	b.Err = err
	return b.done()
}

// use adds an access to r, unless something is wrong. The first one decides the command's device.
// It returns what names r, which is nil if r is.
func (b *builder) use(r Region, mode engine.Mode) *use {
	b.Err = cmp.Or(b.Err, Check(r))
	if r.owner == nil {
		return nil
	}
	u := &use{region: r}
	if b.Err == nil {
		b.access(u, mode)
	}
	return u
}

// access adds an access to u's region, which has passed Check.
func (b *builder) access(u *use, mode engine.Mode) {
	r := &u.region
	if b.Accesses == nil {
		b.Accesses = make([]engine.Access, 0, 2)
	}
	if b.Device == nil {
		b.Work = r.owner.Device.Backend.NewWork()
	}
	u.footprint = engine.Footprint{Shape: r.inRoot(), Name: u}
	b.Use(r.owner.Memory, mode, &u.footprint)
}

func (b *builder) operand(r Region) backend.Operand { return b.Work.Operand(r.owner.Buffer, r.shape) }

func (b *builder) done() *Node { return &b.self }

// as completes a command of the given kind.
func (b *builder) as(kind engine.Kind) *Node {
	b.Kind = kind
	return b.done()
}

// invalid completes a command that is a mistake.
func (b *builder) invalid(err error) *Node {
	b.Err = errs.Invalidf("%w", err)
	return b.done()
}

// Recover accepts the region's bytes as they are.
func Recover(r Region) *Node {
	b := newBuilder("recover")
	b.title.dst = b.use(r, engine.Writes)
	if b.Err != nil || r.shape.Bytes() == 0 {
		return b.done()
	}
	return b.as(engine.Recovery)
}
