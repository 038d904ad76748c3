package cut

import (
	"sync/atomic"
	"time"
)

const (
	// quietAfter is how long a wait must last before it is taken for a lack of input, and not for a busy machine.
	quietAfter = 20 * time.Millisecond
	// caughtUpAfter is how long a piece that is not full must have taken. One that came at once may have others behind it.
	caughtUpAfter = time.Millisecond
)

// A Watch tells any goroutine whether another has long been waiting for input, with none in hand. A nil Watch ignores Begin and End.
type Watch struct{ since atomic.Pointer[time.Time] }

// Begin marks the start of such a wait.
func (w *Watch) Begin() {
	if w != nil {
		w.since.Store(new(time.Now()))
	}
}

// End marks its end.
func (w *Watch) End() {
	if w != nil {
		w.since.Store(nil)
	}
}

// Quiet has the form of a source's function of that name.
func (w *Watch) Quiet(string) bool {
	since := w.since.Load()
	return since != nil && time.Since(*since) >= quietAfter
}
