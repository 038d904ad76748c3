package proof

import (
	"testing"

	"github.com/clflow/clflow/flow"
)

func TestRefusalReachesOnlyWhatNeedsIt(t *testing.T) {
	onEachModel(t, func(b *bench) {
		x, y, z := b.buffer("x", 8), b.buffer("y", 8), b.buffer("z", 8)
		refused, needs, other := b.start(b.refused(x)), b.start(b.mix(y, x, 1)), b.start(b.mix(z, z, 5))
		for _, job := range []*flow.Job{refused, needs} {
			if err := b.wait(job); !injected(err) {
				b.Fatalf("got %v, want the driver's refusal", err)
			}
		}
		b.wantError(needs.Err(), flow.ErrSpoiled)
		b.must(b.wait(other))
		b.wantAll(z, 5)
	})
}

// blocker returns a command that keeps its job unfinished until release.
func (b *bench) blocker() (cmd flow.Command, release func()) {
	gate := b.buffer("gate", 1)
	_, release = b.claim(gate, flow.ForUpdate)
	return flow.Fill(gate, 1), release
}

func TestLaterDownloadHealsAMappedSlice(t *testing.T) {
	onEachModel(t, func(b *bench) {
		x, bad, good := b.buffer("x", 8), b.buffer("bad", 8), b.buffer("good", 8)
		blocker, release := b.blocker()
		data, unmap := b.claim(x, flow.ForOverwrite)
		job := b.start(b.refused(bad), flow.Fill(good, 7), flow.Read(data, bad), flow.Read(data, good), blocker)
		unmap()
		b.wantAll(x, 7)
		release()
		_ = b.wait(job)
	})
}

func TestHostSliceStaysSpoiledUntilEachFailingJobIsDone(t *testing.T) {
	onEachModel(t, func(b *bench) {
		bad, x, host := b.buffer("bad", 8), b.buffer("x", 8), make([]uint32, 8)
		blocker, _ := b.blocker()
		first := b.start(b.refused(bad), flow.Read(host, bad), blocker)
		b.wantError(b.run(flow.Read(host, bad)), flow.ErrSpoiled)
		b.wantUnfinished("the first job", first)
		b.wantError(b.run(flow.Write(x, host)), flow.ErrSpoiled)
	})
}

func TestNewMappingDoesNotInheritSpoilsOfItsAddress(t *testing.T) {
	onEachModel(t, func(b *bench) {
		x, bad, y := b.buffer("x", 8), b.buffer("bad", 8), b.buffer("y", 8)
		blocker, _ := b.blocker()
		data, unmap := b.claim(x, flow.ForOverwrite)
		b.start(b.refused(bad), flow.Read(data, bad), blocker)
		unmap()
		b.start(flow.Fill(x, 7))
		data, _ = b.claim(x, flow.ForRead)
		b.must(b.run(flow.Write(y, data)))
		b.wantAll(y, 7)
	})
}
