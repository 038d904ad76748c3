package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/flow"
)

//go:embed filters.cl
var source string

// filterNames are the kernels in filters.cl.
var filterNames = []string{"blur", "sobel"}

const (
	tileHeight = 8 // the rows of one work-item
	// Some drivers compile a kernel again for each work-group size, so all videos use one.
	tilesPerGroup = 64
)

// tileWidth is the columns of one work-item. A CPU wants its vectors full. A GPU takes a register for
// each column, and hides the wait for memory only if many work-items fit in its registers.
func tileWidth(dev *clmem.Device) int {
	if cli.WorksAsCPU(dev.Info()) {
		return 16
	}
	return 4
}

// A filter is one kernel of filters.cl, built for one format of frame.
type filter struct {
	name    string
	planes  []y4m.Plane
	kernels map[*clmem.Device]flow.Kernel // a program belongs to one device
	group   int                           // work-items, side by side
}

// apply returns the command that filters each plane of the frame src into dst.
func (f filter) apply(dev *clmem.Device, src, dst clmem.Region[byte]) flow.Command {
	luma, chroma := f.planes[0], f.planes[min(1, len(f.planes)-1)]
	across := divideUp(luma.Width, tileWidth(dev)*f.group) * f.group
	down := divideUp(luma.Height, tileHeight)
	return f.kernels[dev].Over(across, down, len(f.planes)).Local(f.group, 1, 1).
		With(src, flow.Out(dst), size(luma), size(chroma))
}

// size returns a plane's size as an OpenCL int2.
func size(p y4m.Plane) [2]int32 { return [2]int32{int32(p.Width), int32(p.Height)} }

func divideUp(n, by int) int { return (n + by - 1) / by }

func parseFilters(list string) ([]string, error) {
	names := strings.Split(list, ",")
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(filterNames, names[i]) {
			return nil, fmt.Errorf("unknown filter %q: want %s", name, strings.Join(filterNames, " or "))
		}
	}
	return names, nil
}

// buildFilters builds the named filters on each device. Closing the devices frees the programs.
func buildFilters(devs []*clmem.Device, h y4m.Header, names []string) ([]filter, error) {
	filters := make([]filter, len(names))
	for i, name := range names {
		filters[i] = filter{name, h.Planes, map[*clmem.Device]flow.Kernel{}, tilesPerGroup}
	}
	for _, dev := range devs {
		prog, err := flow.Build(dev, source, flow.Define("BITS", strconv.Itoa(h.Bits)),
			flow.Define("COLUMNS", strconv.Itoa(tileWidth(dev))), flow.Define("ROWS", strconv.Itoa(tileHeight)))
		if err != nil {
			return nil, err
		}
		for i := range filters {
			f := &filters[i]
			f.kernels[dev] = prog.Kernel(f.name)
			limit, err := f.kernels[dev].MaxLocal()
			if err != nil {
				return nil, err
			}
			f.group = min(f.group, limit)
		}
	}
	return filters, nil
}

// writeGraph draws the way of one frame through the filters, with the order that flow derives.
func writeGraph(path string, dev *clmem.Device, h y4m.Header, filters []filter) error {
	frames := make([]*clmem.Buffer[byte], len(filters)+1)
	for i := range frames {
		name := "frame"
		if i > 0 {
			name = "after " + filters[i-1].name
		}
		frame, err := clmem.New[byte](dev, h.FrameSize(), clmem.Name(name), clmem.Uninitialized())
		if err != nil {
			return err
		}
		defer frame.Close()
		frames[i] = frame
	}

	cmds := []flow.Command{flow.Write(frames[0], make([]byte, h.FrameSize()))}
	for i, f := range filters {
		cmds = append(cmds, f.apply(dev, frames[i], frames[i+1]))
	}
	cmds = append(cmds, flow.Read(make([]byte, h.FrameSize()), frames[len(filters)]))
	graph, err := flow.NewGraph(cmds...)
	if err != nil {
		return err
	}
	return cli.WriteFile(path, graph.WriteDOT)
}
