//go:build unix

package crash

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/disk"
)

// A rig runs the lives of a trial in this process, on a disk that may fail. One that dies can make no more calls,
// and whatever else it does to its files on the way out is undone.
type rig struct {
	*trial
	dev     *clmem.Device
	random  *rand.Rand
	platter *platter
	isFull  bool

	// These are of the last life.
	mu          sync.Mutex // is held during a call
	course      *course
	isStruck    bool
	isDead      bool
	journalSize int64 // at its death
}

func newRig(tr *trial, dev *clmem.Device) *rig {
	return &rig{trial: tr, dev: dev, random: newRandom(tr.t), platter: newPlatter(tr.job)}
}

var errDead = errors.New("the process is dead")

// A diskFault is what befalls a call.
type diskFault struct {
	done   share   // of the call
	cause  error   // which it then returns
	lasts  bool    // every later write fails too
	outage *outage // that follows
}

type share int

const (
	nothing share = iota
	part          // of a write
	whole
)

// live runs the job, with the fault at the first point that is due.
func (r *rig) live(isDue func(point) bool, f diskFault) error {
	r.course, r.isStruck, r.isDead = newCourse(), false, false
	l := &life{job: r.job, onChunk: r.noteChunk, onLastWindow: func() { r.course.enter(ending) }}
	defer func(was func(disk.Call, func([]byte) error) error) { disk.Intercept = was }(disk.Intercept)
	disk.Intercept = func(c disk.Call, do func([]byte) error) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		call := func(c disk.Call) error { return r.call(l, c, do) }
		switch at := r.course.reach(r.describe(c)); {
		case r.isDead:
			return errDead
		case !r.isStruck && isDue(at):
			return r.strike(c, f, call)
		case r.isFull && c.Verb == "write":
			return syscall.ENOSPC
		}
		return call(c)
	}
	err := l.run(cltest.Context(r.t), r.dev)
	r.settle(f)
	return err
}

// noteChunk waits for a call that is slow, or all the chunks might pass during one save.
func (r *rig) noteChunk() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.course.enter(working)
}

// call leaves a sync to the platter, which is quicker.
func (r *rig) call(l *life, c disk.Call, do func([]byte) error) error {
	err := r.platter.look()
	if err == nil && c.Verb != "sync" {
		err = l.pass(c, do)
	}
	if err == nil {
		r.platter.follow(c)
	}
	return err
}

func (r *rig) strike(c disk.Call, f diskFault, call func(disk.Call) error) error {
	r.isStruck, r.isFull, r.isDead = true, f.lasts, errors.Is(f.cause, errDead)
	if f.done == part {
		c.Data = c.Data[:(1+r.random.IntN(len(c.Data)))%len(c.Data)]
	}
	if f.done != nothing {
		if err := call(c); err != nil {
			return err
		}
	}
	info, err := os.Stat(r.journalName())
	if err = errors.Join(err, r.platter.look()); err != nil {
		return err
	}
	r.journalSize = info.Size()
	return f.cause
}

// settle leaves the files as the next life is to find them.
func (r *rig) settle(f diskFault) {
	if r.isDead {
		must(r.t, os.Truncate(r.journalName(), r.journalSize))
	} else {
		must(r.t, r.platter.look())
	}
	if r.isStruck && f.outage != nil {
		r.platter.losePower(r.random, *f.outage)
	}
	must(r.t, r.platter.restore())
}

// finish runs the job with no fault, and checks what has come of it.
func (r *rig) finish() {
	r.t.Helper()
	must(r.t, r.live(never, diskFault{}))
	must(r.t, r.check())
}

// dieOwing leaves a checkpoint that has results to deliver, and that is not synced. If it can, it lets one delivery go before.
func (r *rig) dieOwing() {
	r.t.Helper()
	owing := 0
	err := r.live(func(at point) bool {
		if at.what != "sync work/state" || !r.owes() {
			return false
		}
		owing++
		return owing == 2 || at.phase == ending
	}, diskFault{cause: errDead})
	if !errors.Is(err, errDead) {
		r.t.Fatalf("got %v; want a death with results owed", err)
	}
}

// owes reports whether the last sink of the checkpoint has more than its position.
func (r *rig) owes() bool {
	file, _ := os.ReadFile(r.saved()) // which then does not decode
	sections, err := checkpoint.Decode(file)
	return err == nil && slices.ContainsFunc(sections[len(sections)-1].Data[1:], func(results []byte) bool { return len(results) > 0 })
}
