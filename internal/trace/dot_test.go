package trace_test

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clflow/clflow/internal/trace"
)

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	dotStatement = regexp.MustCompile(`^\t(\w+(?: -> \w+)?) \[(?:label=(` + quoted + `(?: \+ ` + quoted + `)*))?` +
		`(?:(?:, )?\w+=(?:\w+|"[#,\w]+"))*\];$`)
	dotString = regexp.MustCompile(quoted)
	dotEscape = regexp.MustCompile(`\\.`)
)

// labelled parses a graph, and returns its labelled statements as
// "subject: label", with each label as Graphviz would show it.
func labelled(t *testing.T, name string, nodes []trace.Node, edges []trace.Edge) []string {
	t.Helper()
	var out strings.Builder
	if err := trace.WriteDOT(&out, name, nodes, edges); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")
	var statements []string
	for _, line := range lines[1 : len(lines)-2] {
		match := dotStatement.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("not a statement: %s", line)
		}
		var label strings.Builder
		for _, s := range dotString.FindAllString(match[2], -1) {
			if len(s) > 16<<10 {
				t.Errorf("Graphviz refuses a string of %d bytes", len(s))
			}
			label.WriteString(dotEscape.ReplaceAllStringFunc(s[1:len(s)-1], func(escape string) string {
				return map[string]string{`\\`: `\`, `\"`: `"`, `\n`: "\n"}[escape]
			}))
		}
		if match[2] != "" {
			statements = append(statements, match[1]+": "+html.UnescapeString(label.String()))
		}
	}
	return statements
}

func TestDOTHasBuffersAsNodesAndCommandsAsEdges(t *testing.T) {
	got := labelled(t, "axpy",
		[]trace.Node{{Name: "input", Host: true, Parent: -1}, {Name: "x", Detail: "4 KiB", Parent: -1}, {Name: "y", Parent: 1}},
		[]trace.Edge{
			{Name: "write", Reads: []int{0}, Writes: []int{1}},
			{Name: "fill", Writes: []int{2}},
			{Name: "axpy", Reads: []int{1, 2, 1}, Writes: []int{2}, WaitsFor: []int{0, 1}},
			{Name: "map", Reads: []int{2}, WaitsFor: []int{2}},
		})
	want := []string{
		"graph: axpy", "n0: input", "n1: x\n4 KiB", "n2: y", "n0 -> n1: 0: write", "from1 -> n2: 1: fill",
		"n1 -> n2: 2: axpy\nafter 0, 1", "n2 -> n2: 2: axpy\nafter 0, 1", "n2 -> to3: 3: map\nafter 2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDOTDrawsACommandWithManyEndsAsOneNode(t *testing.T) {
	const n = 100
	nodes, edges := slices.Repeat([]trace.Node{{Parent: -1}}, 2*n), []trace.Edge{{Name: "all"}}
	for i := range n {
		edges[0].Reads, edges[0].Writes = append(edges[0].Reads, i), append(edges[0].Writes, n+i)
	}
	if got := labelled(t, "", nodes, edges)[1+2*n:]; !slices.Equal(got, []string{"step0: 0: all"}) {
		t.Errorf("got %d labels, the first of them %q", len(got), got[:min(len(got), 1)])
	}
	var out strings.Builder
	if err := trace.WriteDOT(&out, "", nodes, edges); err != nil || strings.Count(out.String(), "->") != 2*n {
		t.Fatalf("got error %v and %d arrows", err, strings.Count(out.String(), "->"))
	}
	for i := range n {
		for _, arrow := range []string{fmt.Sprintf("\tn%d -> step0 ", i), fmt.Sprintf("\tstep0 -> n%d ", n+i)} {
			if !strings.Contains(out.String(), arrow) {
				t.Errorf("%q is missing", arrow)
			}
		}
	}
}

func TestDOTKeepsNamesAsText(t *testing.T) {
	for _, n := range awkwardNames {
		got := labelled(t, n.name, []trace.Node{{Name: n.name, Detail: n.name, Parent: -1}}, []trace.Edge{{Name: n.name, Writes: []int{0}}})
		want := []string{"graph: " + n.shown, "n0: " + n.shown + "\n" + n.shown, "from0 -> n0: 0: " + n.shown}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	long := strings.Repeat(`é\"&`, 10000)
	if got := labelled(t, long, nil, nil); strings.ReplaceAll(got[0], "\n", "") != "graph: "+long {
		t.Error("a long name changed")
	}
}

func TestDOTRefusesIndexesOutOfRange(t *testing.T) {
	var out strings.Builder
	for _, edge := range []trace.Edge{{Reads: []int{1}}, {Writes: []int{-1}}, {WaitsFor: []int{1}}} {
		if trace.WriteDOT(&out, "", []trace.Node{{Parent: -1}}, []trace.Edge{edge}) == nil {
			t.Errorf("%+v was accepted", edge)
		}
	}
	if trace.WriteDOT(&out, "", []trace.Node{{Parent: 1}}, nil) == nil || out.Len() > 0 {
		t.Errorf("a bad parent was accepted, or %q was written", out.String())
	}
}
