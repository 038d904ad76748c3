package trace

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A Node is a buffer, an image or a piece of host memory.
type Node struct {
	Name, Detail string
	Host         bool
	Parent       int // index, or -1
}

// An Edge is a command.
type Edge struct {
	Name          string
	Reads, Writes []int // node indexes, which may repeat
	WaitsFor      []int // edge indexes
}

// WriteDOT writes a graph in Graphviz's language. A command is an arrow from
// each node that it reads to each that it writes, labelled with its index, its
// name and the commands that it waits for. Where it reads or writes nothing,
// that end is a dot. A command that would take more than maxLabels arrows is a node,
// which has the label. If an index is out of range, nothing is written.
func WriteDOT(w io.Writer, name string, nodes []Node, edges []Edge) error {
	if err := checkIndexes(nodes, edges); err != nil {
		return err
	}
	b := bufio.NewWriter(w)
	fmt.Fprintf(b, "digraph flow {\n\tgraph [label=%s, labelloc=t, rankdir=LR, fontname=Helvetica];\n", DOTLabel(name))
	fmt.Fprint(b, "\tnode [shape=box, style=\"filled,rounded\", fillcolor=\"#dbeafe\", fontname=Helvetica, fontsize=12];\n")
	fmt.Fprint(b, "\tedge [fontname=Helvetica, fontsize=10];\n")
	for i, n := range nodes {
		style := ""
		if n.Host {
			style = `, shape=ellipse, fillcolor="#f3f4f6"`
		}
		fmt.Fprintf(b, "\tn%d [label=%s%s];\n", i, DOTLabel(n.Name, n.Detail), style)
	}
	for i, n := range nodes {
		if n.Parent >= 0 {
			fmt.Fprintf(b, "\tn%d -> n%d [style=dotted, arrowhead=odiamond];\n", i, n.Parent)
		}
	}
	for i, e := range edges {
		label := DOTLabel(fmt.Sprintf("%d: %s", i, e.Name), after(e.WaitsFor))
		tails := dotEnds(b, e.Reads, fmt.Sprint("from", i))
		heads := dotEnds(b, e.Writes, fmt.Sprint("to", i))
		if len(tails)*len(heads) > maxLabels {
			dotHub(b, fmt.Sprint("step", i), label, tails, heads)
			continue
		}
		for _, tail := range tails {
			for _, head := range heads {
				fmt.Fprintf(b, "\t%s -> %s [label=%s];\n", tail, head, label)
			}
		}
	}
	fmt.Fprint(b, "}\n")
	return b.Flush()
}

// maxLabels bounds the copies of a command's label.
const maxLabels = 64

// dotHub draws a command as a node, with one arrow for each of its ends.
func dotHub(b *bufio.Writer, hub, label string, tails, heads []string) {
	fmt.Fprintf(b, "\t%s [label=%s, shape=plain, style=solid, fontsize=10];\n", hub, label)
	for _, tail := range tails {
		fmt.Fprintf(b, "\t%s -> %s [arrowhead=none];\n", tail, hub)
	}
	for _, head := range heads {
		fmt.Fprintf(b, "\t%s -> %s [arrowhead=normal];\n", hub, head)
	}
}

func checkIndexes(nodes []Node, edges []Edge) error {
	outside := func(n int) func(int) bool { return func(i int) bool { return i < 0 || i >= n } }
	for i, n := range nodes {
		if n.Parent < -1 || n.Parent >= len(nodes) {
			return fmt.Errorf("trace: node %d has parent %d, of %d nodes", i, n.Parent, len(nodes))
		}
	}
	for i, e := range edges {
		if slices.ContainsFunc(slices.Concat(e.Reads, e.Writes), outside(len(nodes))) {
			return fmt.Errorf("trace: edge %d reads %v and writes %v, of %d nodes", i, e.Reads, e.Writes, len(nodes))
		}
		if slices.ContainsFunc(e.WaitsFor, outside(len(edges))) {
			return fmt.Errorf("trace: edge %d waits for %v, of %d edges", i, e.WaitsFor, len(edges))
		}
	}
	return nil
}

// dotEnds names each of nodes once. If there are none, it declares a dot.
func dotEnds(b *bufio.Writer, nodes []int, dot string) []string {
	if len(nodes) == 0 {
		fmt.Fprintf(b, "\t%s [shape=point, fillcolor=black];\n", dot)
		return []string{dot}
	}
	var names []string
	for _, n := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		names = append(names, fmt.Sprint("n", n))
	}
	return names
}

func after(edges []int) string {
	if len(edges) == 0 {
		return ""
	}
	numbers := make([]string, len(edges))
	for i, e := range edges {
		numbers[i] = strconv.Itoa(e)
	}
	return "after " + strings.Join(numbers, ", ")
}

// Graphviz expands backslash escapes and HTML entities in quoted labels.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// dotLineLength wraps long lines. Graphviz refuses quoted strings over 16 KiB
// and cannot lay out very wide labels.
const dotLineLength = 200

// DOTLabel quotes the lines that are not empty.
func DOTLabel(lines ...string) string {
	var parts []string
	for _, line := range lines {
		for part := range slices.Chunk([]rune(visible(line)), dotLineLength) {
			parts = append(parts, dotEscaper.Replace(string(part)))
		}
	}
	separator := `\n`
	if len(parts) > 2 {
		separator = `\n" + "`
	}
	return `"` + strings.Join(parts, separator) + `"`
}
