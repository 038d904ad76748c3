package proof

import (
	"testing"

	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/simtest"
)

func TestRefusalReachesOnlyWhatNeedsIt(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, y, z := f.Buffer("x", 8), f.Buffer("y", 8), f.Buffer("z", 8)
		refused, needs, other := f.Start(f.Refused(x)), f.Start(f.Mix(y, x, 1)), f.Start(f.Mix(z, z, 5))
		for _, job := range []*flow.Job{refused, needs} {
			if err := f.Wait(job); !simtest.Injected(err) {
				f.Fatalf("got %v, want the driver's refusal", err)
			}
		}
		f.WantError(needs.Err(), flow.ErrSpoiled)
		f.Must(f.Wait(other))
		f.WantAll(z, 5)
	})
}

func TestLaterDownloadHealsAMappedSlice(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, bad, good := f.Buffer("x", 8), f.Buffer("bad", 8), f.Buffer("good", 8)
		blocker, release := f.Blocker()
		data, unmap := f.Claim(x, flow.ForOverwrite)
		job := f.Start(f.Refused(bad), flow.Fill(good, 7), flow.Read(data, bad), flow.Read(data, good), blocker)
		unmap()
		f.WantAll(x, 7)
		release()
		_ = f.Wait(job)
	})
}

func TestHostSliceStaysSpoiledUntilEachFailingJobIsDone(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		bad, x, host := f.Buffer("bad", 8), f.Buffer("x", 8), make([]uint32, 8)
		blocker, _ := f.Blocker()
		first := f.Start(f.Refused(bad), flow.Read(host, bad), blocker)
		f.WantError(f.Run(flow.Read(host, bad)), flow.ErrSpoiled)
		f.WantUnfinished("the first job", first)
		f.WantError(f.Run(flow.Write(x, host)), flow.ErrSpoiled)
	})
}

func TestNewMappingDoesNotInheritSpoilsOfItsAddress(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		x, bad, y := f.Buffer("x", 8), f.Buffer("bad", 8), f.Buffer("y", 8)
		blocker, _ := f.Blocker()
		data, unmap := f.Claim(x, flow.ForOverwrite)
		f.Start(f.Refused(bad), flow.Read(data, bad), blocker)
		unmap()
		f.Start(flow.Fill(x, 7))
		data, _ = f.Claim(x, flow.ForRead)
		f.Must(f.Run(flow.Write(y, data)))
		f.WantAll(y, 7)
	})
}
