package stage

import (
	"fmt"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// submit starts each chunk's work on its device, without waiting for it, and passes the chunk on.
func (r *run) submit(filled <-chan *Chunk, followers []chan *Chunk) {
	offsets := make([]int64, len(r.streams))
	for c := range filled {
		job, end := r.start(c, offsets)
		r.stages.Go(func() {
			if job != nil {
				r.collect(c, job)
				end()
			}
			r.pacer.finish(c.slot)
			close(c.computed)
			c.leave()
		})
		for _, chunks := range followers {
			chunks <- c
		}
	}
	for _, chunks := range followers {
		close(chunks)
	}
}

// start returns the job of c's steps and the end of its time on the device, or nil if there is no job.
func (r *run) start(c *Chunk, offsets []int64) (job *flow.Job, end func()) {
	if !r.live(c) {
		return nil, nil
	}
	work, ok := r.plan(c, offsets)
	if !ok {
		return nil, nil
	}
	s := c.slot
	end = s.meter.begin(r.ctx, c)
	for _, store := range s.stores {
		store.unmap()
	}
	job, err := flow.Start(s.ctx, work.commands...)
	if err != nil {
		r.failChunk(c, "steps", err)
		end()
		return nil, nil
	}
	// The maps are a job of their own because a job is not done until its mappings are unmapped,
	// and the steps' verdict is needed before that. The device still gets both at once.
	if len(work.maps) > 0 {
		if s.remap, err = flow.Start(s.ctx, work.maps...); err != nil {
			r.failChunk(c, s.meter.name, err)
		}
	}
	return job, end
}

// work is what the device does for one chunk.
type work struct {
	commands []flow.Command // uploads, steps, downloads
	maps     []flow.Command
}

func (r *run) plan(c *Chunk, offsets []int64) (w work, ok bool) {
	for i, st := range r.streams {
		switch store := c.store(st); {
		case st.source == nil:
			c.parts[i].offset = offsets[i]
			if st.isCount {
				w.commands = append(w.commands, store.zeroFirst())
			}
		case !store.mapped():
			w.commands = append(w.commands, store.upload(c.parts[i].length))
		}
	}
	if w.commands, ok = r.appendSteps(w.commands, c); !ok {
		return w, false
	}
	for i, st := range r.streams {
		n := c.parts[i].length
		offsets[i] += int64(n)
		switch store := c.store(st); {
		case store.mapped():
			w.maps = append(w.maps, store.remap(max(n, 1)))
		case st.sunk && st.count == nil && n > 0:
			w.commands = append(w.commands, store.download(n))
		case st.isCount:
			w.commands = append(w.commands, store.download(1))
		}
	}
	return w, true
}

func (r *run) appendSteps(commands []flow.Command, c *Chunk) ([]flow.Command, bool) {
	defer r.meters.steps.begin(r.ctx, c)()
	c.inSteps.Store(true)
	defer c.inSteps.Store(false)
	var current step
	err := startCall(func() error {
		for _, current = range r.steps {
			command := current.command(c)
			if c.mistake != nil {
				return c.mistake
			}
			if command != nil {
				commands = append(commands, flow.Group(current.name, command))
			}
		}
		return nil
	}).wait()
	if err != nil {
		r.failChunk(c, fmt.Sprintf("step %q", current.name), err)
	}
	return commands, err == nil
}

// collect waits until c's results are on the host. Each chunk has its own goroutine for this, so
// that mappings are claimed as they arrive: an unclaimed one counts against MaxJobs, and could block
// the very Start that an earlier chunk, or a sink, is waiting in.
func (r *run) collect(c *Chunk, job *flow.Job) {
	<-job.Done()
	err := job.Err()
	for _, store := range c.slot.stores {
		if err == nil && store.mapped() {
			err = store.claim(c.slot.ctx)
		}
	}
	if err == nil {
		err = r.trim(c)
	}
	if err != nil {
		r.failChunk(c, c.slot.meter.name, err)
		return
	}
	c.slot.meter.count(0)
}

// trim cuts streams to the counts that have come back, and fetches what is left of them.
func (r *run) trim(c *Chunk) error {
	var downloads []flow.Command
	for i, st := range r.streams {
		if st.count == nil {
			continue
		}
		count := asElements[uint32](c.store(st.count).host())[0]
		if valid := c.parts[i].length; int64(count) > int64(valid) {
			return fmt.Errorf("%w: the Trim count of %s is %d, past its %d elements", clmem.ErrInvalid, st.name, count, valid)
		}
		c.parts[i].length = int(count)
		if store := c.store(st); st.sunk && count > 0 && !store.mapped() {
			downloads = append(downloads, store.download(int(count)))
		}
	}
	if len(downloads) == 0 {
		return nil
	}
	return flow.Run(c.slot.ctx, downloads...)
}
