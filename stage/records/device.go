package records

import (
	"bytes"
	"embed"
	"fmt"
	"math"
	"strings"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cl"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/engine"
	"github.com/clflow/clflow/internal/record"
)

//go:embed kernels
var kernels embed.FS

// The kernels' verdict on a line.
const (
	plainLine   = iota // its row is right
	escapedLine        // likewise, and has a string in the spare text
	oddLine            // it is for the parser in Go
)

// margin is how many bytes must follow the lines that the kernels get, since they read ahead. A few must precede them too.
const margin, lead = 64, 3

// A lineReader is one format's kernels on one device.
type lineReader struct {
	program *flow.Program
	tuning  algo.Tuning
	longest uint32 // line that a work-item should take
}

func newLineReader(dev *clmem.Device, kernel string) (r lineReader, err error) {
	r = lineReader{tuning: algo.TuningOf(dev), longest: math.MaxUint32}
	if opened, _ := engine.DeviceOf(dev); opened.Backend.Quirks.Has(cl.ShortLoops) {
		r.longest = 1 << 10
	} else if r.tuning.GPU {
		r.longest = 1 << 14 // all the others would wait for a longer one
	}
	r.program, err = algo.Built(dev, kernel, func() (*flow.Program, error) { return flow.Build(dev, r.source(kernel, dev.Info().Doubles)) })
	return r, err
}

func (r lineReader) source(kernel string, hasDoubles bool) string {
	var source strings.Builder
	source.WriteString("#pragma clang diagnostic ignored \"-Weverything\"\n") // PoCL would print the number of warnings
	define := func(name string, value int) { fmt.Fprintf(&source, "#define %s (%d)\n", name, value) }
	for k, name := range kindNames {
		define(name, k)
	}
	define("PLAIN", plainLine)
	define("ESCAPED", escapedLine)
	define("ODD", oddLine)
	define("MAX_FIELDS", maxFields)
	define("SLOTS", keySlots)
	define("LEAST_POWER", leastPower)
	define("GREATEST_POWER", greatestPower)
	fmt.Fprintf(&source, "#define HASH %#xUL\n", uint64(record.Multiplier))
	if r.tuning.GPU {
		define("GPU", 1)
		define("GROUP", r.tuning.Group)
	} else if hasDoubles {
		source.WriteString("#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n")
		define("FAST_DOUBLES", 1)
	}
	files := []string{"bytes.cl", "plan.cl", "values.cl", kernel, "parse.cl"}
	if kernel == "lines.cl" {
		define("LINES", 1)
		files = []string{"bytes.cl", "plan.cl", kernel, "parse.cl"}
	}
	for _, file := range files {
		text, _ := kernels.ReadFile("kernels/" + file) // it is embedded
		source.Write(text)
	}
	return source.String()
}

// A block is the position of its first byte, and the number of the line that has that byte.
type block = [2]uint32

// cut divides the lines from one position up to another into blocks, and adds one for their end.
func (r lineReader) cut(text []byte, from, to int) []block {
	size := 16 * r.tuning.Group
	if !r.tuning.GPU {
		size = max(r.tuning.MinBlock, (to-from)/r.tuning.MaxBlocks)
	}
	blocks := append(make([]block, 0, (to-from)/size+2), block{uint32(from), 0})
	for lines := 0; from < to; {
		end := min(from+size, to)
		if !r.tuning.GPU {
			end += bytes.IndexByte(text[end-1:], '\n')
		}
		lines += bytes.Count(text[from:end], []byte{'\n'})
		blocks = append(blocks, block{uint32(end), uint32(lines)})
		from = end
	}
	return blocks
}

// A launch is the operands of the kernels.
type launch struct {
	plan              []uint64
	blocks            []block
	text, rows, spare clmem.View[byte]
	firstRow          int
	verdicts          []byte // one for each line
}

// command reads the lines into their rows, and fetches the verdicts.
func (r lineReader) command(dev *clmem.Device, l launch) flow.Command {
	plan, blocks := clmem.Temp[uint64](dev, len(l.plan)), clmem.Temp[block](dev, len(l.blocks))
	lines, verdicts := len(l.verdicts), clmem.Temp[byte](dev, len(l.verdicts))
	// The kernels write only a part of rows and spare, but nothing will look at the rest.
	parse := func(k flow.Kernel, last ...any) flow.Command {
		return k.With(append([]any{l.text, plan, flow.Out(l.rows), l.firstRow, flow.Out(l.spare), flow.Out(verdicts)}, last...)...)
	}
	commands := []flow.Command{flow.Write(plan, l.plan), flow.Write(blocks, l.blocks)}
	if group := r.tuning.Group; r.tuning.GPU {
		starts := clmem.Temp[uint32](dev, lines+1)
		commands = append(commands,
			r.program.Kernel("find_lines").Over((len(l.blocks)-1)*group).Local(group).With(l.text, blocks, flow.Out(starts)),
			parse(r.program.Kernel("parse").Each(command.WholeGroups(lines)), starts, lines))
	} else {
		commands = append(commands, parse(r.program.Kernel("parse").Over(len(l.blocks)-1).Local(1), blocks))
	}
	return flow.Group("", append(commands, flow.Read(l.verdicts, verdicts))...)
}
