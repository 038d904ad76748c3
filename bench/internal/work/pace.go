package work

import "time"

// A pacer makes work take as long as it would on a device of a given speed.
// Idle time earns no credit, so stages that take turns cannot reach that speed.
type pacer struct {
	rate      float64 // bytes a second; 0 for no limit
	overslept time.Duration
}

// finish sleeps out the rest of the time due for bytes whose work began at
// start. Oversleeping is taken off the next sleep, so that the mean rate is exact.
func (p *pacer) finish(start time.Time, bytes int) {
	if p.rate == 0 {
		return
	}
	due := start.Add(time.Duration(float64(bytes)/p.rate*float64(time.Second)) - p.overslept)
	for left := time.Until(due); left > 0; left = time.Until(due) {
		nap(left)
	}
	p.overslept = min(time.Since(due), time.Millisecond)
}
