package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clflow/clflow/flow"
)

// A section is a part of the results, as both the terminal and the page show it.
type section struct {
	Title   string
	Notes   []string
	Tables  []*table
	Advice  string
	Doubted bool // the advice is that there is none

	timeline *flow.Trace
}

// A table has a figure for each row and column.
type table struct {
	Caption string
	Unit    string // of the plot, which has a line for each column; empty for no plot
	Corner  string // over the rows' labels
	Columns []string
	Rows    []row
}

type row struct {
	Label string
	Cells []cell
}

// put adds c to the end of its row. The first row names the columns.
func (t *table) put(label, column string, c cell) {
	i := slices.IndexFunc(t.Rows, func(r row) bool { return r.Label == label })
	if i < 0 {
		i = len(t.Rows)
		t.Rows = append(t.Rows, row{Label: label})
	}
	if i == 0 {
		t.Columns = append(t.Columns, column)
	}
	t.Rows[i].Cells = append(t.Rows[i].Cells, c)
}

func (s section) cells() (all []cell) {
	for _, t := range s.Tables {
		for _, r := range t.Rows {
			all = append(all, r.Cells...)
		}
	}
	return all
}

func (r *results) sections() []section {
	all := []section{r.laneSection()}
	for _, s := range r.Streams {
		all = append(all, s.section(r.Device))
	}
	all = append(all, r.transferSection(), r.queuedSection(), r.overlapSection(), r.copySection(), r.memorySection(), r.costSection())
	return slices.DeleteFunc(all, func(s section) bool { return len(s.cells()) == 0 })
}

// key says how to read a figure.
func (r *results) key() string {
	rounds := fmt.Sprintf("%d rounds", r.Rounds)
	if r.Rounds == 1 {
		rounds = "1 round"
	}
	return "Each figure is the median of " + rounds + ". After it come its spread (±, in percent of the figure) " +
		"and its number of samples (n). A GB is 10⁹ bytes."
}

// warning is empty if there is no reason to doubt any figure.
func (r *results) warning() string {
	var figures, doubted int
	for _, s := range r.sections() {
		for _, c := range s.cells() {
			figures++
			if c.Doubted {
				doubted++
			}
		}
	}
	var text []string
	if r.Rounds < fewestRounds {
		text = append(text, fmt.Sprintf("With fewer than %d rounds, the spreads are too narrow to trust.", fewestRounds))
	}
	if doubted > 0 {
		text = append(text, fmt.Sprintf(
			"%d of %d figures are marked ?: their rounds disagree by more than %.0f%%, or they are over a bound. Is the machine busy?",
			doubted, figures, 100*agreement))
	}
	return strings.Join(text, " ")
}

func (d device) String() string {
	memory := "memory of its own"
	if d.Unified {
		memory = "memory shared with the host"
	}
	return fmt.Sprintf("%s, %s; %s, driver %s", strings.ToUpper(d.Kind), memory, d.Platform, d.Driver)
}

func (r *results) transferSection() section {
	s := section{Title: "Single transfers", Notes: []string{"One transfer, from Start to Done. A kernel checked its data."}}
	if r.Device.Unified {
		s.Notes = append(s.Notes,
			"Memory is unified: these are copies within host memory, not bus bandwidth.",
			"A mapping copies nothing, so it has a time for map and unmap, and no rate.")
	}
	for _, caption := range []string{"Upload", "Download", "The sum of both at once"} {
		s.Tables = append(s.Tables, &table{Caption: caption + ", in GB/s", Unit: "GB/s", Corner: "size"})
	}
	for _, t := range r.Transfers {
		c := timeCell(t.MicrosSpread, " µs")
		if !t.ZeroCopy {
			c = rateCell(t.RateSpread)
		}
		s.Tables[slices.Index(directions, t.Direction)].put(formatBytes(t.Bytes), string(t.Memory), c)
	}
	return s
}

// batchSection says which of the moves the host had to time.
func batchSection(title string, rates []batchRate, notes ...string) section {
	t := &table{Caption: "Throughput, in GB/s", Unit: "GB/s", Corner: "size"}
	var byHost []string
	for _, b := range rates {
		c := cell{Value: "no overlap"}
		if b.Rate > 0 {
			c = rateCell(b.RateSpread)
		}
		t.put(formatBytes(b.Bytes), string(b.Move), c)
		if !b.ByDevice && !slices.Contains(byHost, string(b.Move)) {
			byHost = append(byHost, string(b.Move))
		}
	}
	clock := "Timed by the device."
	if len(byHost) > 0 {
		clock = "Timed by the host, as the device gives no times for them: " + strings.Join(byHost, ", ") + "."
	}
	return section{Title: title, Notes: append(notes, clock), Tables: []*table{t}}
}

func (r *results) queuedSection() section {
	return batchSection("Transfers queued back to back", r.Queued,
		"Several in a row with pinned memory. The gaps between them count, and the wait for the first does not.")
}

func (r *results) overlapSection() section {
	s := batchSection("Transfers while a kernel runs", r.Overlap,
		"Queued back to back, while a kernel computes on half of the compute units.",
		fmt.Sprintf("A sample counts only if the kernel ran for %.0f%% of the transfers' time.", 100*leastCover))
	cover := &table{Caption: "Share of the transfers' time in which the kernel ran", Corner: "size"}
	for _, b := range r.Overlap {
		cover.put(formatBytes(b.Bytes), string(b.Move), shareCell(b.Covered))
	}
	if slices.ContainsFunc(r.Overlap, func(b batchRate) bool { return !b.ByDevice }) {
		s.Notes = append(s.Notes, "So it is known only that the kernel was unfinished: the two may have taken turns.")
	}
	s.Tables = append(s.Tables, cover)
	return s
}

func (r *results) copySection() section {
	peer := "There is no second device to copy to."
	if r.Peer != nil {
		peer = "The peer is " + r.Peer.Name + ". Copies to it and from it pass through the host's memory."
	}
	return batchSection("Copies", r.Copies, "From buffer to buffer, back to back. Each byte counts once, as in nvbandwidth.", peer)
}

func (r *results) memorySection() section {
	s := batchSection("The device's memory", r.Memory,
		"Kernels that read (16 vectors for each work-item, as in clpeak), write and copy.",
		"Here a copy's bytes count twice: as read and as written.")
	if r.Device.Cache > 0 {
		s.Notes = append(s.Notes, "Sizes that fit in the device's cache, which it gives as "+formatBytes(int(r.Device.Cache))+", "+
			"measure that.")
	}
	return s
}

func (s sweep) section(d device) section {
	rates := &table{Caption: "Throughput, in GB/s", Unit: "GB/s"}
	shares := &table{Caption: "Share of the best rate that the slowest stage reached alone", Unit: "%"}
	stages := &table{Caption: "Each stage alone, in GB/s"}
	for _, c := range s.Chunks {
		chunk := formatBytes(c.Bytes) + " chunks"
		for _, run := range c.Depths {
			depth := fmt.Sprint("depth ", run.Depth)
			share := shareCell(run.ShareSpread)
			share.Doubted = share.Doubted || run.aboveBound()
			rates.put(depth, chunk, rateCell(run.RateSpread))
			shares.put(depth, chunk, share)
		}
		for _, alone := range c.Stages {
			stages.put(alone.Name, chunk, rateCell(alone.RateSpread))
		}
	}
	sec := section{
		Title:   "A pipeline at the speed of memory",
		Notes:   []string{"Depth 1 is serial. A share of 100% is perfect overlap, and more than that is noise."},
		Tables:  []*table{rates, shares, stages},
		Advice:  s.advice(),
		Doubted: s.Verdict != clearlyBest && s.Verdict != asGoodAsAny,
	}
	if s.Limit > 0 {
		sec.Title = fmt.Sprintf("A pipeline with source and sink limited to %g GB/s", s.Limit)
	} else if d.Kind == "cpu" {
		sec.Notes = append(sec.Notes, "On a CPU device, the stages compete for the same cores and memory.")
	}
	return sec
}

func (r *results) costSection() section {
	t := &table{Caption: "Time, in µs"}
	for _, c := range r.Commands {
		t.put(c.Name, "median", timeCell(c.MedianSpread, ""))
		t.put(c.Name, "99th percentile", timeCell(c.P99Spread, ""))
	}
	return section{
		Title:  "Commands",
		Notes:  []string{"64 fills, copies and kernels on 4 KiB, or one such kernel. The driver's time is included."},
		Tables: []*table{t},
	}
}

func (r *results) laneSection() section {
	t := &table{Caption: "Each lane's time, and how much of it was hidden behind the others", Corner: "lane"}
	for _, l := range r.Lanes {
		t.put(l.Name, "busy", timeCell(l.Busy, " ms"))
		t.put(l.Name, "hidden", shareCell(l.Hidden))
	}
	s := section{Title: "A pipeline's timeline", Tables: []*table{t}, timeline: r.timeline}
	s.Notes = append(s.Notes, fmt.Sprintf("Chunks of %s at depth %d, "+
		"with source and sink limited to %g GB/s and the kernel slowed to match.",
		formatBytes(r.timelineSetting.Chunk), r.timelineSetting.Depth, r.timelineSetting.Rate))
	if slices.ContainsFunc(r.Lanes, func(l lane) bool { return l.Estimated }) {
		s.Notes = append(s.Notes, "The device gives no times, so its lanes count a wait inside the driver as work.")
	}
	return s
}
