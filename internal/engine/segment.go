package engine

// A graph's runs of small commands are segments. Usually a segment is one op, which costs the
// engine what one command does. If anything might tell the difference, it is expanded into an op for each member.

// runsAsOne reports whether nobody could tell that the segment's members are issued together on one queue.
func (o *op) runsAsOne() bool {
	// What is held must be no more than conflicts with a hold, and a trace has a span for each command.
	if o.exec.recorders.active() || o.Device.lost != nil || anyHoldOn(o.accesses) || !o.membersAreQuick() {
		return false
	}
	// Members that do not depend on slow work must not wait for it.
	before, _ := o.predecessors()
	for _, p := range before {
		if p.queue.hasSlowWork() {
			return false
		}
	}
	return true
}

func (c *Command) membersAreQuick() bool {
	for i := 0; !c.quick && i < len(c.Members); i++ {
		if m := c.Members[i]; m.launches() && !m.quick {
			return false
		}
	}
	c.quick = true
	return true
}

// noteSpeed remembers how the command's kernels ran. A slow segment is expanded until each of its kernels has been quick again.
func (c *Command) noteSpeed(quick bool) {
	if c.quick && !quick {
		for _, m := range c.Members {
			m.quick = false
		}
	}
	c.quick = quick
}

// expand enters the segment's members in its place.
func (o *op) expand() {
	e, refs := o.exec, o.bindings.Refs
	e.unfinished += len(o.Members)
	for i, step := range o.Members {
		member := e.add(step, o.outer, o.index+i)
		member.pinConstants()
		size := step.refBytes()
		member.bindings.Refs = append(member.bindings.Refs, refs[:size]...)
		refs = refs[size:]
		member.enter()
		settle()
	}
	o.reset()
	e.countDown()
}

func (c *Command) refBytes() (size int) {
	for i := range c.Refs {
		size += c.Refs[i].Size
	}
	return size
}

// member returns an op that stands for one of the segment's members, to be screened, failed or blamed.
func (o *op) member(i int) *op {
	step := o.Members[i]
	return &op{
		Step: step, outer: o.outer, exec: o.exec, index: o.index + i,
		state: inSegment, accesses: step.Accesses, interrupted: o.interrupted,
	}
}

// failMembers fails all of a segment.
func (o *op) failMembers(err error) {
	for i := range o.Members {
		m := o.member(i)
		m.fail(err)
		m.reportIfMember()
	}
}

// reportIfMember tells the job of a member's failure now, since a member has no finish of its own.
func (o *op) reportIfMember() {
	if o.err != nil && o.state == inSegment {
		o.exec.report(o)
	}
}

// checkOpen is the command's, with the blame.
func (o *op) checkOpen() error {
	err := o.Command.checkOpen()
	if err == nil {
		return nil
	}
	for i, m := range o.Members {
		if err := m.checkOpen(); err != nil {
			return o.member(i).blame(err)
		}
	}
	return o.blame(err)
}
