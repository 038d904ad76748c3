package broker

import "sync"

// holding tells any goroutine whether a source has messages that are in no chunk yet. Those of
// the last piece count until the next is asked for, since only then has its chunk been started.
type holding struct {
	mu        sync.Mutex
	waiting   bool   // for the Reader
	partition string // of the batch in hand
}

func (h *holding) begin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting = true
}

func (h *holding) take(partition string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting, h.partition = false, partition
}

// lacks reports whether it has none of a partition or, given "", of any.
func (h *holding) lacks(partition string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.waiting || partition != "" && partition != h.partition
}
