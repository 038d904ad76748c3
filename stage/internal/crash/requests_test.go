//go:build unix

package crash

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
)

// A requestFault is what befalls a request. Its connection is cut, and it gets no answer.
type requestFault struct {
	kills   bool
	arrives bool
	isLate  bool // it arrives during the next life
}

var requestFaults = map[string]requestFault{
	"death before":           {kills: true},
	"death after":            {kills: true, arrives: true},
	"death and late arrival": {kills: true, isLate: true},
	"a cut before":           {},
	"a cut after":            {arrives: true},
}

func TestAFaultAtAnyRequestToABrokerChangesNoOutput(t *testing.T) {
	warmUp(t)
	dev := cltest.Open(t)
	for _, m := range []medium{inKafka, inJetStream} {
		for _, resumes := range []bool{false, true} {
			t.Run(fmt.Sprint(m, map[bool]string{true: " with results owed"}[resumes]), func(t *testing.T) {
				begin := func(t *testing.T) *wiring {
					w := newWiring(t, dev, m)
					if resumes {
						w.dieOwing()
					}
					return w
				}
				counted := begin(t)
				counted.live(never, requestFault{})
				must(t, counted.check())
				s := sweep{sample: 4, width: 4} // a client may wait seconds for an answer that is cut off
				for _, at := range counted.course.worthTrying(resumes) {
					for _, name := range slices.Sorted(maps.Keys(requestFaults)) {
						s.blows = append(s.blows, blow{at, name})
					}
				}
				s.run(t, func(t *testing.T, b blow) bool { return begin(t).suffer(b) })
			})
		}
	}
}

// A wiring is a trial that reads and writes one broker, through a proxy.
type wiring struct {
	*trial
	dev   *clmem.Device
	proxy *proxy

	mu     sync.Mutex
	course *course  // of the last life
	held   *request // one that is late
}

func newWiring(t *testing.T, dev *clmem.Device, m medium) *wiring {
	if m == inKafka && os.Getenv("CLFLOW_KAFKA") != "" {
		t.Skip("the proxy stands before one broker, and CLFLOW_KAFKA may name a cluster")
	}
	l := newLab(t)
	tr := l.trial(l.input(m, briefShapes, newRandom(t)), m)
	p := newProxy(t, tr.To)
	tr.From.Proxy, tr.To.Proxy = p.addr, p.addr
	return &wiring{trial: tr, dev: dev, proxy: p}
}

// live runs a worker, with the fault at the first request that is due. It reports whether one was.
func (w *wiring) live(isDue func(point) bool, f requestFault) bool {
	var victim *worker
	c, isStruck := newCourse(), false
	w.proxy.setJudge(func(what string, r request) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		if isStruck || !isDue(c.reach(what)) {
			return false
		}
		isStruck = true
		w.strike(victim, r, f)
		return true
	})
	w.mu.Lock()
	victim = startWorker(w.t, w.job)
	w.mu.Unlock()
	for step := victim.step(); step != ""; step = victim.step() {
		c.follow(step)
	}
	_, err := victim.end()
	must(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.course = c
	return isStruck
}

func (w *wiring) strike(victim *worker, r request, f requestFault) {
	if f.arrives {
		r.forwardUnanswered()
	}
	if f.kills {
		_ = victim.cmd.Process.Kill() // it may just have finished
	}
	if f.isLate {
		w.held = &r
	} else {
		r.cut()
	}
}

// dieOwing leaves a delivery half done: Kafka has an open transaction, and JetStream a first result.
func (w *wiring) dieOwing() {
	if !w.live(func(at point) bool { return at.what == "Produce" || at.what == "rows" }, requestFaults["death after"]) {
		w.t.Fatal("the worker has delivered nothing")
	}
}

// suffer reports whether the blow has struck. A cut connection must not end a run.
func (w *wiring) suffer(b blow) bool {
	f := requestFaults[b.fault]
	isStruck := w.live(func(at point) bool { return at == b.point }, f)
	if isStruck && f.kills {
		w.finish()
	}
	must(w.t, w.check())
	return isStruck
}

// finish runs the job in this process, which is quicker.
func (w *wiring) finish() {
	ahead := newRandom(w.t).IntN(30) // of a late request
	release := func() {
		if w.held != nil {
			w.held.forwardUnanswered()
			w.held = nil
		}
	}
	w.proxy.setJudge(func(string, request) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		ahead--
		if ahead < 0 {
			release()
		}
		return false
	})
	must(w.t, w.newLife().run(cltest.Context(w.t), w.dev))
	w.mu.Lock()
	defer w.mu.Unlock()
	release()
}
