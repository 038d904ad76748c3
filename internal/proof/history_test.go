package proof

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
)

// history is what one goroutine did and saw.
type history struct {
	events []event
	jobs   []*job
	finals []final
}

type event struct {
	kind   actionKind
	job    *job
	index  int // of the command whose mapping is unmapped
	memory *memory
	err    error
}

// final is what a Go slice held when everything had ended.
type final struct {
	*memory
	values []uint32
}

type job struct {
	*flow.Job // nil if Start refused it, or if it came from Map
	action
	built    []flow.Command
	holdings []*holding // for each command that is a map
	refusal  error
	cancel   context.CancelCauseFunc
	cause    error // of its cancellation, if that comes

	// These count events. Between the last two, nobody saw whether the job was done.
	startedAt, lastRunning, firstDone int
}

func (j *job) String() string { return fmt.Sprint("job ", j.startedAt) }

func (j *job) saltOf(c *command) uint32 {
	if c.byRef {
		return uint32(1000 + j.startedAt)
	}
	return c.salt
}

// holding is what came of one map.
type holding struct {
	*command
	job   *job
	index int
	view  *memory // the mapped slice

	delivered atomic.Bool // publishes the fields below
	gotSlice  bool
	saw       []uint32
	err       error
	unmap     func()

	usable, unmapped bool // the player's own
}

// record does something, as the next event, and notes which jobs were done before it and which were not after it.
func (h *history) record(ev event, do func() error) {
	at := len(h.events)
	for _, j := range h.jobs {
		if j.Job != nil && j.firstDone == math.MaxInt && simtest.IsClosed(j.Done()) {
			j.firstDone = at
		}
	}
	ev.err = do()
	for _, j := range h.jobs {
		if j.Job != nil && j.firstDone == math.MaxInt && !simtest.IsClosed(j.Done()) {
			j.lastRunning = at
		}
	}
	h.events = append(h.events, ev)
}

func (h *history) upTo(last int) string {
	var text strings.Builder
	for at, ev := range h.events[:min(last+1, len(h.events))] {
		fmt.Fprintf(&text, "\n%3d ", at)
		switch j := ev.job; ev.kind {
		case doStart:
			fmt.Fprintf(&text, "start %v", j.commands)
			if j.racing {
				text.WriteString(" and cancel")
			}
			if j.Job != nil && j.Err() != nil {
				line, _, _ := strings.Cut(j.Err().Error(), "\n")
				fmt.Fprintf(&text, "\n      done by %d: %s", max(at, j.lastRunning+1), line)
			}
		case doUnmap:
			fmt.Fprintf(&text, "unmap %s", j.holdings[ev.index].view.name)
		case doCancel:
			fmt.Fprintf(&text, "cancel %v", j)
		case doCloseBuffer:
			fmt.Fprintf(&text, "close %s", ev.memory.name)
		case doCloseDevice:
			text.WriteString("close device 1")
		default:
			text.WriteString("settle")
		}
		if ev.err != nil {
			fmt.Fprintf(&text, "\n      %v", ev.err)
		}
	}
	return text.String()
}
