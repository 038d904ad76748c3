package proof

import (
	"context"
	"errors"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/engine"
)

func wordsOf[T any](data []T, i int) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(&data[i])), unsafe.Sizeof(data[i])/4)
}

func setCell[T any](data []T, i int, value uint32) {
	words := wordsOf(data, i)
	words[0] = value
	for n := 1; n < len(words); n *= 2 {
		copy(words[n:], words[:n])
	}
}

// torn stands for a cell whose words differ.
const torn = 0xBAD

func values[T any](data []T) []uint32 {
	cells := make([]uint32, len(data))
	for i := range cells {
		words := wordsOf(data, i)
		if cells[i] = words[0]; !slices.Equal(words[1:], words[:len(words)-1]) {
			cells[i] = torn
		}
	}
	return cells
}

func initialized[T any](m *memory, data []T) []T {
	for i := range data {
		setCell(data, i, m.initial(i))
	}
	return data
}

func (p *player[T]) allocate() (err error) {
	for _, m := range p.memories {
		d, name := p.devices[m.device], clmem.Name(m.name)
		switch m.kind {
		case plain:
			p.buffers[m], err = clmem.New3D[T](d, m.dims[0], m.dims[1], m.dims[2], name)
		case hostMemory:
			p.buffers[m], err = clmem.New3D[T](d, m.dims[0], m.dims[1], m.dims[2], name, clmem.HostMemory())
		case copied:
			p.buffers[m], err = clmem.From(d, initialized(m, make([]T, m.len())), name)
		case wrapped:
			p.buffers[m], err = clmem.Wrap(d, p.hostSlice(m), name)
		case adopted:
			p.buffers[m], err = p.adopt(m)
		case sub:
			lo, opts := m.offset-m.parent.offset, []clmem.BufferOption{name}
			if m.hidden && !m.parent.hidden {
				opts = append(opts, clmem.NoHostAccess())
			}
			p.buffers[m], err = p.buffers[m.parent].SubWith(lo, lo+m.len(), opts...)
		case temp:
			p.buffers[m] = clmem.Temp[T](d, m.len(), name)
		case image:
			p.images[m], err = clmem.NewImage3D[T](d, m.dims[0], m.dims[1], m.dims[2], name)
		case pinned:
			var block *clmem.Pinned[T]
			if block, err = clmem.NewPinned[T](d, m.len()); err == nil {
				p.pinned, p.slices[m] = append(p.pinned, block), initialized(m, block.Data())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *player[T]) adopt(m *memory) (*clmem.Buffer[T], error) {
	// Device.Handles would make a pointer of the simulator's device, which is a small number.
	device, err := engine.DeviceOf(p.devices[m.device])
	if err != nil {
		return nil, err
	}
	data := unsafe.Pointer(&initialized(m, make([]T, m.len()))[0])
	handle,
		err := p.sim.CreateBuffer(device.Backend.Handle(), cl.BufferSpec{Flags: cl.CopyHostPtr, Size: 4 * p.words * m.len(), Host: data})
	if err != nil {
		return nil, err
	}
	b, err := clmem.Adopt[T](p.devices[m.device], cl.Pointer(uintptr(handle)), clmem.Name(m.name))
	return b, errors.Join(err, p.sim.Release(cl.KindMem, cl.Handle(handle)))
}

func (p *player[T]) hostSlice(m *memory) []T {
	if stored, ok := p.mapped.Load(m); ok {
		data, _ := stored.([]T)
		return data
	}
	if p.slices[m] == nil {
		p.slices[m] = initialized(m, make([]T, m.len()))
	}
	return p.slices[m]
}

func (p *player[T]) row(r *region) []T { return p.hostSlice(r.memory)[r.origin[0]:][:r.len()] }

func (p *player[T]) region(r *region) clmem.Region[T] {
	b := p.buffers[r.memory]
	cut := func(lo, n int) clmem.View[T] {
		if size := 4 * p.words; r.cast {
			return clmem.Cast[T](clmem.Cast[byte](b).Slice(lo*size, (lo+n)*size))
		}
		return b.Slice(lo, lo+n)
	}
	switch w, h, depth := r.reshape[0], r.reshape[1], r.reshape[2]; {
	case w != 0:
		return cut(r.start, w*h*depth).Reshape(w, h, depth).Rect(r.origin, r.size)
	case r.rect:
		return b.Rect(r.origin, r.size)
	case r.len() == b.Len() && !r.cast:
		return b
	default:
		return cut(r.origin[0], r.len())
	}
}

func (p *player[T]) buildAll(j *job) ([]flow.Command, error) {
	built := make([]flow.Command, len(j.commands))
	for i := range built {
		built[i] = p.build(j.holdings[i])
	}
	switch j.packing {
	case asGroup:
		return []flow.Command{flow.Group("outer", built[0], flow.Group("inner", built[1:]...))}, nil
	case asGraph:
		graph, err := flow.NewGraph(built...)
		return []flow.Command{graph}, err
	default:
		return built, nil
	}
}

func (p *player[T]) build(h *holding) flow.Command {
	c := h.command
	if c.kind == move {
		return p.buildMove(c.dst, c.src)
	}
	if c.kind == hostFunc {
		return p.buildFunc(c)
	}
	if im := p.images[c.dst.memory]; im != nil && c.kind == recovers {
		return flow.RecoverImage(im)
	} else if im != nil {
		return flow.Native("native", p.nativeCopy(c), flow.OutImage(im), flow.In(p.region(c.src)))
	}
	dst := p.region(c.dst)
	switch c.kind {
	case fill:
		pattern := make([]T, len(c.pattern))
		for i, value := range c.pattern {
			setCell(pattern, i, value)
		}
		defer clear(pattern) // Fill has its own copy
		return flow.Fill(dst, pattern...)
	case recovers:
		return flow.Recover(dst)
	case mistake:
		return flow.Write(dst, make([]T, dst.Len()+1))
	case native:
		return flow.Native("native", p.nativeCopy(c), flow.Out(dst), flow.In(p.region(c.src)))
	case mapFunc:
		return flow.MapFunc(dst, c.mode, func(ctx context.Context, data []T) error {
			j, _ := ctx.Value(jobKey{}).(*job) // the command may be started again
			visit(j.holdings[h.index], data)
			return c.outcome()
		})
	case mapHeld:
		ch := make(chan *flow.Mapping[T], c.salt%2)
		p.receive(h, ch)
		return flow.MapTo(dst, c.mode, ch)
	}
	args := []any{dst, p.region(c.src), c.salt}
	if c.kind == derive {
		args[0], args[1] = flow.Out(dst), flow.In(p.region(c.src))
	}
	if c.byRef {
		args[2] = flow.Ref(&p.refSalt)
	}
	kernel := p.programs[c.dst.device].Kernel(string(c.kind))
	if c.each {
		return kernel.Each(dst.Len() * p.words).With(args...)
	}
	return kernel.Over(dst.Len() * p.words).With(args...)
}

func (p *player[T]) buildFunc(c *command) flow.Command {
	dst, src := p.row(c.dst), p.row(c.src)
	uses := []any{flow.HostOut(dst), flow.HostIn(src)}
	if c.readsDst() {
		uses[0] = dst
	}
	return flow.Func("func", func(context.Context) error {
		for i := range dst {
			setCell(dst, i, c.result(i, wordsOf(dst, i)[0], wordsOf(src, i)[0], c.salt))
		}
		return c.outcome()
	}, uses...)
}

func (c *command) outcome() error {
	if c.panics {
		panic(c.fails)
	}
	return c.fails
}

func (p *player[T]) nativeCopy(c *command) func(unsafe.Pointer, []flow.Mem) error {
	return func(queue unsafe.Pointer, mem []flow.Mem) error {
		size := 4 * p.words
		call := &cl.Command{
			Op: cl.OpCopy, Dst: cl.Mem(uintptr(mem[0].Handle)), Src: cl.Mem(uintptr(mem[1].Handle)),
			To: cl.Place{Offset: mem[0].Offset * size}, From: cl.Place{Offset: mem[1].Offset * size}, Size: [3]int{mem[0].Len * size},
		}
		if c.dst.kind == image {
			call.Op, call.Size = cl.OpCopyToImage, c.dst.size
		}
		if _, err := p.sim.Enqueue(cl.Queue(uintptr(queue)), call); err != nil {
			return err
		}
		return c.outcome()
	}
}

func (p *player[T]) buildMove(dst, src *region) flow.Command {
	box := func(r *region) flow.HostRect {
		return flow.HostRect{Origin: r.origin, RowPitch: r.dims[0], SlicePitch: r.dims[0] * r.dims[1]}
	}
	switch {
	case dst.kind == image && src.kind == image:
		return flow.CopyImage(p.images[dst.memory], dst.origin, p.images[src.memory], src.origin, dst.size)
	case dst.kind == image:
		return flow.CopyToImage(p.images[dst.memory], dst.origin, dst.size, p.region(src))
	case src.kind == image:
		return flow.CopyFromImage(p.region(dst), p.images[src.memory], src.origin, src.size)
	case dst.onHost() && dst.rect:
		return flow.ReadRect(p.hostSlice(dst.memory), p.region(src), box(dst))
	case dst.onHost():
		return flow.Read(p.row(dst), p.region(src))
	case src.onHost() && src.rect:
		return flow.WriteRect(p.region(dst), p.hostSlice(src.memory), box(src))
	case src.onHost():
		return flow.Write(p.region(dst), p.row(src))
	}
	return flow.Copy(p.region(dst), p.region(src))
}
