package proof

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/clsim"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/internal/simtest"
)

// These tests are for the vendors' habits that give wrong data. Each runs on every model.

// Intel's GPUs take a write's bytes inside the enqueue call.
func TestWriteSeesAnUnfinishedReadIntoItsSlice(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		const n = 1024
		f.Sim.SetSpeed(clsim.Speed{Byte: 1, Item: 100})
		x, y, host := f.Keep(clmem.New2D[uint32](f.Dev, n/2, 2)), f.Buffer("y", n/4), make([]uint32, 2*n)
		for _, download := range []flow.Command{flow.Read(host[:n], x), flow.ReadRect(host, x, flow.HostRect{RowPitch: n})} {
			cmds := []flow.Command{flow.Fill(x, 1), f.Mix(x, x, 10), download, flow.Write(y, host[n/4:n/2])}
			for _, cmd := range f.BothForms(cmds...) {
				clear(host)
				f.Must(f.Run(cmd))
				f.WantAll(y, simtest.Mixed(1, 1, 10))
			}
		}
	})
}

// Rusticl takes a rectangle for contiguous when its rows number as many as a pitch's bytes, and any crashes Apple's driver.
func TestStripsOfSquaresAreRight(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		far := cltest.Open(f, simtest.On(f.Sim, clsim.Rusticl)...)
		for _, test := range []struct{ dims, size [3]int }{
			{[3]int{64, 64, 1}, [3]int{8, 64, 1}},
			{[3]int{64, 65, 1}, [3]int{8, 65, 1}},
			{[3]int{16, 20, 3}, [3]int{3, 16, 2}},
			{[3]int{8, 1, 8}, [3]int{2, 1, 8}}, // the slices serve as rows
			{[3]int{8, 4, 2}, [3]int{2, 4, 2}}, // and here they merge with them
			{[3]int{2, 2, 1}, [3]int{1, 2, 1}},
		} {
			dims, origin := test.dims, [3]int{1}
			n, pitches := dims[0]*dims[1]*dims[2], flow.HostRect{Origin: origin, RowPitch: dims[0], SlicePitch: dims[0] * dims[1]}
			ones, want := bytes.Repeat([]byte{1}, n), make([]byte, n)
			for i := range want {
				x, y, z := i%dims[0]-origin[0], i/dims[0]%dims[1], i/dims[0]/dims[1]
				if x >= 0 && x < test.size[0] && y < test.size[1] && z < test.size[2] {
					want[i] = 1
				}
			}
			grid := func(d *clmem.Device) *clmem.Buffer[byte] {
				b, err := clmem.New3D[byte](d, dims[0], dims[1], dims[2])
				f.Own(b, err)
				return b
			}
			src, dst, distant, got := grid(f.Dev), grid(f.Dev), grid(far), make([]byte, n)
			from, to, whole := src.Rect(origin, test.size), dst.Rect(origin, test.size), flow.Read(got, dst)
			f.Must(f.Run(flow.Write(src, ones), flow.Write(distant, ones)))
			for name, cmd := range map[string]flow.Command{
				"Copy":                 flow.Group("", flow.Copy(to, from), whole),
				"Copy between devices": flow.Group("", flow.Copy(to, distant.Rect(origin, test.size)), whole),
				"Fill":                 flow.Group("", flow.Fill(to, 1), whole),
				"WriteRect":            flow.Group("", flow.WriteRect(to, ones, pitches), whole),
				"ReadRect":             flow.ReadRect(got, from, pitches),
			} {
				clear(got)
				if f.Must(f.Run(flow.Write(dst, make([]byte, n)), cmd)); !bytes.Equal(got, want) {
					f.Errorf("%s of %v in %v is wrong", name, test.size, dims)
				}
			}
		}
	})
}

// Rusticl multiplies the offset by the size of a pixel.
func TestImageCopyLandsAtItsViewsOffset(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		image, err := clmem.NewImage2D[uint32](f.Dev, 2, 2)
		f.Own(image, err)
		x, box := f.Buffer("x", 32), [3]int{2, 2, 1}
		f.Must(f.Run(flow.Fill(x, 7), flow.CopyToImage(image, [3]int{}, box, x.Slice(1, 5))))
		for _, at := range []int{0, 3, 28} {
			for _, dst := range []clmem.Region[uint32]{x.Slice(at, at+4), f.Keep(x.Sub(at, at+4))} {
				f.Must(f.Run(flow.Fill(x, 0), flow.CopyFromImage(dst, image, [3]int{}, box)))
				f.Want(x, slices.Concat(simtest.All(at, 0), simtest.All(4, 7), simtest.All(28-at, 0)))
			}
		}
	})
}

// NVIDIA's model reports a fill of 2 GiB as misuse. It keeps no bytes for such a buffer, so the log must show that all are filled.
func TestHugeFillsGoInPieces(t *testing.T) {
	simtest.OnModel(t, clsim.NVIDIA, func(f *simtest.Fixture) {
		for _, n := range []int{1 << 29, 5<<28 + 3} {
			calls := f.Sim.Record()
			x := f.Buffer("x", n)
			wantFilled(f, calls(), 0, 4*n)
			calls = f.Sim.Record()
			f.Must(f.Run(flow.Fill(x.Slice(1, n), 7)))
			wantFilled(f, calls(), 4, 4*n)
		}
	})
}

func wantFilled(f *simtest.Fixture, calls clsim.Log, from, to int) {
	f.Helper()
	fills := calls.Named(cl.OpFill.String())
	slices.SortFunc(fills, func(a, b clsim.Call) int { return a.Offset - b.Offset })
	for _, c := range fills {
		if c.Offset == from {
			from += c.Bytes
		}
	}
	if from != to {
		f.Errorf("the fills stop at byte %d of %d:%v", from, to, fills)
	}
}

// Apple's fills leave garbage.
func TestNewBuffersAreZeroAndFillsFill(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		for _, n := range []int{1, 33, 1<<18 + 5} {
			x := f.Buffer("x", n)
			f.WantAll(x, 0)
			f.Must(f.Run(flow.Fill(x, 7)))
			f.WantAll(x, 7)
		}
	})
}

// Rusticl gives a map of wrapped memory the length and mode of one whose unmap has not run. clvk aborts.
func TestMapBehindASlowUnmapHasItsOwnLengthAndMode(t *testing.T) {
	simtest.OnBlockingWaits(t, func(f *simtest.Fixture) {
		for _, mode := range []flow.MapMode{flow.ForRead, flow.ForUpdate, flow.ForOverwrite} {
			x, want := f.Keep(clmem.Wrap(f.Dev, make([]uint32, 32))), uint32(1)
			f.Must(f.Run(flow.Fill(x, 1)))
			_, unmap := f.Claim(x.Slice(0, 4), flow.ForRead)
			release := f.Hold(func(c clsim.Command) bool { return c.Op == cl.OpUnmap })
			unmap()
			job := f.Start(flow.MapFunc(x, mode, func(_ context.Context, data []uint32) error {
				if mode != flow.ForOverwrite && !slices.Equal(data, simtest.All(32, 1)) {
					return fmt.Errorf("mode %d: the mapping holds %v", mode, data)
				}
				if mode != flow.ForRead {
					want = 2
					copy(data, simtest.All(32, want))
				}
				return nil
			}))
			simtest.Settle()
			release()
			f.Must(f.Wait(job))
			f.WantAll(x, want)
		}
	})
}

// clvk aborts at the second, and Rusticl gives it the length of the first.
func TestReadMappingsMayShareAnOffset(t *testing.T) {
	simtest.OnEachModel(t, func(f *simtest.Fixture) {
		for _, x := range []*clmem.Buffer[uint32]{f.Buffer("x", 32), f.Keep(clmem.Wrap(f.Dev, make([]uint32, 32)))} {
			f.Must(f.Run(flow.Write(x, simtest.Ramp(32))))
			var mapped [][]uint32
			var unmaps []func()
			for _, n := range []int{16, 16, 8, 32} {
				data, unmap := f.Claim(x.Slice(0, n), flow.ForRead)
				mapped, unmaps = append(mapped, data), append(unmaps, unmap)
			}
			for i, data := range mapped {
				f.Must(compare(fmt.Sprint("mapping ", i), data, simtest.Ramp(len(data))))
				unmaps[i]()
				simtest.Settle()
			}
			f.Must(f.Run(flow.Fill(x, 1)))
			f.WantAll(x, 1)
		}
	})
}
