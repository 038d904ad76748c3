package stage

import (
	"sync"
	"time"
)

// A waker starts the empty chunks that a Group asks for: to close windows while the sources are quiet, or to
// give more rows than one chunk should have. It is a feeder with no sources, since the others may be blocked in theirs.
type waker struct {
	*feeder
	changed chan struct{} // has a value if due has changed since the last look

	repaid gate // is shut while a Group owes rows, so that results do not pile up faster than they leave

	mu    sync.Mutex
	due   time.Time // zero if no chunk is wanted
	owing map[*stream]bool
}

func (r *run) newWaker() *waker {
	return &waker{feeder: r.newFeeder(new(crew)), changed: make(chan struct{}, 1), owing: map[*stream]bool{}}
}

func (w *waker) wake(at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.due.IsZero() && w.due.Before(at) {
		return
	}
	w.due = at
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// owe notes whether s has more to give.
func (w *waker) owe(s *stream, more bool) {
	if more {
		w.wake(time.Now())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.owing, s)
	if more {
		w.owing[s] = true
	}
	w.repaid.set(len(w.owing) > 0)
}

// repay follows tick, and starts chunks until no Group owes rows. The waker may be nil.
func (w *waker) repay() {
	for owes := w != nil; owes; owes = w.repaid.isShut() {
		c := w.nextChunk(func() bool { return true })
		if c == nil {
			return
		}
		c.extra = true
		w.start(c, nil)
		<-c.computed
	}
}

// tick starts chunks until the intake ends.
func (w *waker) tick() {
	for w.awaitDue() {
		c := w.nextChunk(func() bool { return w.intake.Err() == nil })
		if c == nil {
			return
		}
		c.extra = true
		c.quiet = w.quietPartitions()
		w.start(c, nil)
	}
}

func (w *waker) awaitDue() bool {
	for {
		w.mu.Lock()
		due := w.due
		isDue := !due.IsZero() && !due.After(time.Now())
		if isDue {
			w.due = time.Time{}
		}
		w.mu.Unlock()
		if isDue {
			return true
		}
		var timer <-chan time.Time
		if !due.IsZero() {
			timer = time.After(time.Until(due))
		}
		select {
		case <-timer:
		case <-w.changed:
		case <-w.intake.Done():
			return false
		}
	}
}
