//go:build unix

package crash

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRandomKillsChangeNoOutput(t *testing.T) {
	warmUp(t)
	total, pairs := cmp.Or(*kills, scaled(36)), len(media)*len(media)
	var landed tally
	t.Cleanup(func() { t.Logf("%d kills have hit a live worker. Its last steps were:%s", landed.total(), &landed) })
	for pair := range pairs {
		from, to := media[pair/len(media)], media[pair%len(media)]
		t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
			t.Parallel()
			k := &killer{left: (total + pair) / pairs, landed: &landed}
			// A job may end before its first kill, but not time after time.
			for n, spared := 1, 0; n == 1 || k.left > 0 && spared < 20; n++ {
				left := k.left
				t.Run(fmt.Sprint("job ", n), func(t *testing.T) { k.try(t, from, to) })
				spared++
				if k.left < left {
					spared = 0
				}
			}
			if k.left > 0 {
				t.Errorf("%d kills have found no worker", k.left)
			}
		})
	}
}

// A killer goes by the worker's steps more than by the clock, so that its kills land alike on a slow machine.
type killer struct {
	random *rand.Rand
	left   int
	landed *tally
}

func (k *killer) try(t *testing.T, from, to medium) {
	k.random = newRandom(t)
	l := newLab(t)
	tr := l.trial(l.input(from, shapes, k.random), to)
	tr.Depth += k.random.IntN(3)
	k.harry(tr)
	must(t, tr.check())
}

// harry starts the job until one life has finished it.
func (k *killer) harry(tr *trial) {
	for k.left > 0 {
		w := startWorker(tr.t, tr.job)
		k.await(w)
		wasAlive, err := w.kill()
		must(tr.t, err)
		if !wasAlive {
			return
		}
		k.left--
		k.landed.add(w.whereabouts())
	}
	must(tr.t, startWorker(tr.t, tr.job).wait())
}

// await returns when it is time for the kill.
func (k *killer) await(w *worker) {
	steps := k.random.IntN(8)
	switch k.random.IntN(12) {
	case 0:
		time.Sleep(time.Duration(k.random.Int64N(int64(startUp))))
		return
	case 1:
		w.until(stepEnding)
	case 2, 3: // in a resume, or in the first start
		w.until(stepOpened)
	default:
		w.until(stepChunk)
		steps = k.random.IntN(20)
	}
	for range steps {
		w.step()
	}
	if k.random.IntN(2) == 0 {
		time.Sleep(time.Duration(k.random.Int64N(int64(2 * chunkTime))))
	}
}

// whereabouts says how far a worker had come.
func (w *worker) whereabouts() string {
	if len(w.past) == 0 {
		return "none"
	}
	c := newCourse()
	for _, step := range w.past {
		c.follow(step)
	}
	return fmt.Sprint(c.phase, ": ", w.past[len(w.past)-1])
}

// A tally counts for the log.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) total() (sum int) {
	for _, count := range t.counts {
		sum += count
	}
	return sum
}

func (t *tally) String() string {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "\n%5d  %s", t.counts[what], what)
	}
	return text.String()
}
