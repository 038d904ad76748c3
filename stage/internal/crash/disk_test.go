//go:build unix

package crash

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/clflow/clflow/internal/cltest"
)

var diskFaults = map[string]diskFault{
	"death before":  {cause: errDead},
	"death within":  {cause: errDead, done: part},
	"death after":   {cause: errDead, done: whole},
	"EIO":           {cause: syscall.EIO},
	"EIO when done": {cause: syscall.EIO, done: whole},
	"EIO and power": {cause: syscall.EIO, outage: &outage{anyName, garbledContent}},
	"ENOSPC":        {cause: syscall.ENOSPC, done: part},
	"a full disk":   {cause: syscall.ENOSPC, done: part, lasts: true},

	"power takes all":      {cause: errDead, done: whole, outage: &outage{oldName, oldContent}},
	"power takes the name": {cause: errDead, done: whole, outage: &outage{oldName, newContent}},
	"power takes the data": {cause: errDead, done: whole, outage: &outage{newName, oldContent}},
	"power takes a part":   {cause: errDead, done: whole, outage: &outage{anyName, partContent}},
	"power leaves garbage": {cause: errDead, done: whole, outage: &outage{anyName, garbledContent}},
}

func TestAFaultAtAnyCallOfTheDiskChangesNoOutput(t *testing.T) {
	warmUp(t)
	dev := cltest.Open(t)
	for _, to := range media {
		for _, resumes := range []bool{false, true} {
			t.Run(fmt.Sprint("to ", to, map[bool]string{true: " with results owed"}[resumes]), func(t *testing.T) {
				in := newLab(t).input(inFiles, briefShapes, newRandom(t))
				begin := func(t *testing.T) *rig {
					r := newRig(newLab(t).trial(in, to), dev)
					if resumes {
						r.dieOwing()
					}
					return r
				}
				counted := begin(t)
				counted.finish()
				s := sweep{blows: diskBlows(counted.course.worthTrying(resumes)), sample: 8, width: 1} // there is one disk.Intercept
				if to == inFiles {
					s.sample = 40
				}
				s.run(t, func(t *testing.T, b blow) bool { return begin(t).suffer(b) })
			})
		}
	}
}

func diskBlows(points []point) (blows []blow) {
	for _, at := range points {
		for _, name := range slices.Sorted(maps.Keys(diskFaults)) {
			if diskFaults[name].done != part || strings.HasPrefix(at.what, "write") {
				blows = append(blows, blow{at, name})
			}
		}
	}
	return blows
}

// suffer reports whether the blow has struck.
func (r *rig) suffer(b blow) bool {
	f := diskFaults[b.fault]
	err := r.live(func(at point) bool { return at == b.point }, f)
	if !r.isStruck {
		must(r.t, err)
		must(r.t, r.check())
		return false
	}
	if !errors.Is(err, f.cause) {
		r.t.Fatalf("got %v; want %v", err, f.cause)
	}
	if f.lasts { // what has failed is still to be written
		if err := r.live(never, diskFault{}); !errors.Is(err, f.cause) {
			r.t.Fatalf("on a disk that is still full, got %v", err)
		}
		r.isFull = false
	}
	r.finish()
	return true
}
