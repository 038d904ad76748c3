package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/examples/pipeline/internal/y4m"
	"github.com/clflow/clflow/flow"
)

//go:embed filters.cl
var source string

// filterNames are the kernels in filters.cl.
var filterNames = []string{"blur", "sobel"}

// tileSize is the columns and the rows of one work-item. A CPU wants its vectors full, and few work-items to set up. A GPU
// takes a register for each column, and hides the wait for memory only if many work-items fit in its registers.
func tileSize(dev *clmem.Device) (columns, rows int) {
	if cli.WorksAsCPU(dev.Info()) {
		return 16, 16
	}
	return 4, 8
}

// filters are kernels of filters.cl, built for one format of frame.
type filters struct {
	names    []string // in the order in which they are applied
	planes   []y4m.Plane
	programs map[*clmem.Device]*flow.Program // a program belongs to one device
}

// apply returns the command that filters each plane of the frame src into dst.
func (f filters) apply(dev *clmem.Device, name string, src, dst clmem.Region[byte]) flow.Command {
	luma := f.planes[0]
	chroma := f.planes[min(1, len(f.planes)-1)] // a grey video has none
	columns, rows := tileSize(dev)
	tiles := divideUp(luma.Width, columns) * divideUp(luma.Height, rows) * len(f.planes)
	return f.programs[dev].Kernel(name).Each(tiles).With(src, flow.Out(dst), size(luma), size(chroma))
}

// size returns a plane's size as an OpenCL int2.
func size(p y4m.Plane) [2]int32 { return [2]int32{int32(p.Width), int32(p.Height)} }

func divideUp(n, by int) int { return (n + by - 1) / by }

func parseFilters(list string) ([]string, error) {
	names := strings.Split(list, ",")
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(filterNames, names[i]) {
			return nil, fmt.Errorf("unknown filter %q: want %s", name, english.WordSeries(filterNames, "or"))
		}
	}
	return names, nil
}

// buildFilters builds the named filters on each device. Closing the devices frees the programs.
func buildFilters(devs []*clmem.Device, h y4m.Header, names []string) (filters, error) {
	programs := make(map[*clmem.Device]*flow.Program)
	for _, dev := range devs {
		columns, rows := tileSize(dev)
		program, err := flow.Build(dev, source,
			flow.Define("BITS", strconv.Itoa(h.Bits)),
			flow.Define("COLUMNS", strconv.Itoa(columns)),
			flow.Define("ROWS", strconv.Itoa(rows)),
		)
		if err != nil {
			return filters{}, err
		}
		programs[dev] = program
	}
	return filters{names: names, planes: h.Planes, programs: programs}, nil
}

// writeGraph draws the way of one frame through the filters, with the order that flow derives.
func writeGraph(path string, dev *clmem.Device, h y4m.Header, f filters) error {
	n := h.FrameSize()
	frame := clmem.Temp[byte](dev, n, clmem.Name("frame"))
	cmds := []flow.Command{flow.Write(frame, make([]byte, n))}
	for _, name := range f.names {
		after := clmem.Temp[byte](dev, n, clmem.Name("after "+name))
		cmds = append(cmds, f.apply(dev, name, frame, after))
		frame = after
	}
	cmds = append(cmds, flow.Read(make([]byte, n), frame))
	graph, err := flow.NewGraph(cmds...)
	if err != nil {
		return err
	}
	return cli.WriteFile(path, graph.WriteDOT)
}
