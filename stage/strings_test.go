package stage_test

import (
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/flow/ops"
	"github.com/clflow/clflow/internal/algo"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// openChecked opens a device. If that is Oclgrind's, a bad access in a kernel fails the test.
func openChecked(t *testing.T) *clmem.Device {
	t.Helper()
	log := filepath.Join(t.TempDir(), "oclgrind.log")
	t.Setenv("OCLGRIND_LOG", log)
	t.Cleanup(func() {
		if findings, _ := os.ReadFile(log); len(findings) > 0 {
			t.Errorf("Oclgrind's log: %.3000s", findings)
		}
	})
	return cltest.Open(t)
}

// onAllKernels runs test with each family of kernels, on each path.
func onAllKernels(t *testing.T, test func(t *testing.T, dev *clmem.Device)) {
	t.Helper()
	for family, tuning := range map[string]algo.Tuning{
		"cpu": {Group: 1, MinBlock: 64, MaxBlocks: 11, Programs: 256},
		"gpu": {GPU: true, Group: 8, MinBlock: 64, MaxBlocks: 11, Resident: 4, Programs: 256},
	} {
		t.Run(family, func(t *testing.T) {
			cltest.SkipOtherFamily(t, tuning.GPU)
			onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
				algo.Tune(dev, tuning)
				test(t, dev)
			})
		})
	}
}

func streamOf[T any](p *stage.Pipeline, all ...T) *stage.Stream[T] {
	ch := make(chan []T, 1)
	ch <- slices.Clone(all)
	close(ch)
	return stage.FromChan(p, ch, 100)
}

func mapAll[O, I any](t *testing.T, dev *clmem.Device, in []I, code string, vars ...ops.Vars) []O {
	t.Helper()
	p := stage.New(dev)
	got := record(stage.Map[O](streamOf(p, in...), code, vars...))
	mustRun(t, p)
	return got.all()
}

type request struct {
	Host, Path, Empty string
	Tags, Others      [2]string
	Time              time.Time
	Cached            bool
	Size              int
	Count             uint
	Minus             int32
	Ratio             float32
	Age, None         sql.Null[int32]
	Never             sql.Null[time.Time]
	Old               sql.NullString
}

var theRequest = request{
	Host: "example.org", Path: "/é/a\x00b\xff", Tags: [2]string{"a", "example.org"}, Others: [2]string{"a", "example.org"},
	Time: time.Unix(1_700_000_000, 1).UTC(), Cached: true, Size: 1 << 40, Count: math.MaxUint64, Minus: -7, Ratio: 0.5,
	Age: sql.Null[int32]{V: 7, Valid: true}, Old: sql.NullString{String: "old", Valid: true},
}

var requestVars = []ops.Vars{
	{"host": "example.org", "nothing": "", "yes": true, "since": time.Unix(1_600_000_000, 0), "usual": theRequest, "span": time.Minute},
	ops.Helpers(`
		#define DOMAIN "example"
		#define QUOTED(word) #word
		typedef struct { string name; int n; } named;
		string domain(string s) { return slice(s, 0, index(s, ".")); }
		bool isHome(request r) { return r.Host == "example.org"; }
		string second(const string *all) { return all[1]; }`),
}

// checkRequestCode compares what each body gives for theRequest. They share one program, as compiling is slow.
func checkRequestCode[T comparable](t *testing.T, dev *clmem.Device, cases map[string]T, vars ...ops.Vars) {
	t.Helper()
	together := len(cases)
	if dev.Info().Platform == "rusticl" { // where the time grows much faster than the program
		together = 2
	}
	for bodies := range slices.Chunk(slices.Sorted(maps.Keys(cases)), together) {
		var code strings.Builder
		for i, body := range bodies {
			if !strings.Contains(body, "return") {
				body = "return " + body + ";"
			}
			fmt.Fprintf(&code, "if (i == %d) { %s }\n", i, body)
		}
		code.WriteString("return (T){};")
		in := slices.Repeat([]request{theRequest}, len(bodies))
		for i, got := range mapAll[T](t, dev, in, code.String(), slices.Concat(requestVars, vars)...) {
			if want := cases[bodies[i]]; got != want {
				t.Errorf("%s is %#v, want %#v", bodies[i], got, want)
			}
		}
	}
}

func checkRefusals[T any](t *testing.T, dev *clmem.Device, cases map[string][]string, vars ...ops.Vars) {
	t.Helper()
	for words, all := range cases {
		for _, code := range all {
			p := stage.New(dev)
			record(stage.Map[T](streamOf(p, theRequest), code, slices.Concat(requestVars, vars)...))
			_, err := run(t, p)
			if _, ok := errors.AsType[*flow.BuildError](err); !ok || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got error %v, want a BuildError with %q", code, err, words)
			}
		}
	}
}

func TestStringsInCodeAreCompared(t *testing.T) {
	checkRequestCode(t, openChecked(t), map[string]int{
		`x.Host == "example.org"`: 1, `x.Host != "example.orh"`: 1, `"example" == x.Host`: 0, `x.Host == host`: 1, `x.Empty == ""`: 1,
		`x.Empty == nothing`: 1, `x.Host < "f"`: 1, `x.Path >= "/z"`: 1, `"a" < "ab"`: 1, `x.Host == DOMAIN "." QUOTED(org)`: 1,
		`x.Path == "/é/a\0b\xff"`: 1, `x.Path == "/\u00e9/\x61\x00b\377"`: 1, `len("\x41B\t\"\'\?\\")`: 7, `len(x.Host) - 12`: -1,
		`index(x.Host, "org")`: 8, `index(x.Host, "?") < 0`: 1, `contains(x.Empty, "")`: 1, `isHome(x)`: 1, `"abc"[x.Age.V - 6]`: 'b',
		`x.Tags == x.Others`: 1, `x == usual`: 1, `(x.Cached ? "a" : "bb") == x.Tags[0]`: 1,
		`x.Size`: 1 << 40, `x.Count > 0`: 1, `x.Cached + yes`: 2, `x.Time > since`: 1, `x.Time / 1e9`: 1_700_000_000,
		`x.None.V + x.Age.V`: 7,

		`named a = {"a", 1}, b = {x.Tags[0], 1}; return a == b;`: 1,
		`int len = 3; return len + len(x.Host);`:                 14,
	})
}

func TestStringsInCodeAreResults(t *testing.T) {
	dev := openChecked(t)
	checkRequestCode(t, dev, map[string]string{
		`x.Path`: theRequest.Path, `"日本" "語"`: "日本語", `""`: "", `host`: "example.org", `usual.Tags[0]`: "a",
		`x.Old.V`: "old", `x.Old.String`: "old",
		`x.Size < 0 ? "small" : x.Cached ? "cached" : "large"`: "cached", `x.Cached ? x.Host : "none"`: "example.org",
		`domain(x.Host)`: "example", `second(x.Tags)`: "example.org", `slice("abc", 1, 2)`: "b", `slice(x.Host, 5, 2)`: "",
		`slice(x.Host, x.Minus, x.Count)`: "example.org", `slice(x.Host, (uchar)8, x.Size)`: "org", `slice(x.Host, x.Size, x.Size + 1)`: "",

		`string s; return s;`:                                     "",
		`named n = {.n = 1}; return n.name;`:                      "",
		`string s = "a"; if (yes) s = x.Host; return s;`:          "example.org",
		`string names[] = {"a", "b"}; return names[x.Age.V - 6];`: "b",
	})
	own := ops.Helpers(`int len(string s) { return s == "a" ? 5 : 6; }`)
	equalSlices(t, "an own len", mapAll[int](t, dev, []string{"a", ""}, "len(x)", own), []int{5, 6})
	equalSlices(t, "no text", mapAll[bool](t, dev, []int32{1}, `string s; return s == "";`), []bool{true})
	equalSlices(t, "an empty text", mapAll[bool](t, dev, []string{"", ""}, `x < "a" && !contains(x, "a")`), []bool{true, true})
}

func TestBoolsTimesAndNullsInCode(t *testing.T) {
	dev := openChecked(t)
	checkRequestCode(t, dev, map[string]bool{
		"256": true, "x.Ratio": true, "x.Size": true, "false": false, "x.Cached == true": true, "x.None.Valid": false,
		"x.Cached = 256; return x.Cached == 1;": true, "x.Cached += 255; return x.Cached == 1;": true,
	})
	checkRequestCode(t, dev, map[string]time.Time{
		"x.Time + 60e9": theRequest.Time.Add(time.Minute), "x.Time - span": theRequest.Time.Add(-time.Minute),
		"x.Time / 1e9": time.Unix(0, 1_700_000_000).UTC(), "x.Never.V": {}, "(T){}": {}, "T t[2]; return t[1];": {},
		"x.Time += 1e9; return x.Time;": theRequest.Time.Add(time.Second),
	})

	type result struct {
		Flags [2]bool
		Times [2]time.Time
		Inner struct {
			At   time.Time
			Name [2]sql.Null[string]
		}
		Age sql.Null[int32]
	}
	var named result
	named.Inner.Name[1] = sql.Null[string]{V: "b", Valid: true}
	checkRequestCode(t, dev, map[string]result{
		"(T){}": {}, "T r; return r;": {}, "(T){{256, 0.5}}": {Flags: [2]bool{true, true}}, "(T){.Age = x.Age}": {Age: theRequest.Age},
		"(T){.Times = {x.Time}}": {Times: [2]time.Time{theRequest.Time}}, `(T){.Inner.Name = {{"a", false}, {"b", 2}}}`: named,
	})

	// Go never sees the value of a null, but later code does.
	p := stage.New(dev)
	nulls := stage.Map[result](streamOf(p, 1, 2), `(T){.Age = {x, x > 1}, .Inner.Name[1] = {"abc", x > 1}}`)
	got := record(stage.Map[int](nulls, "10 * x.Age.V + len(x.Inner.Name[1].V)"))
	mustRun(t, p)
	equalSlices(t, "values of nulls", got.all(), []int{0, 23})
	equalSlices(t, "an array of bools", mapAll[bool](t, dev, [][2]bool{{}}, "x[0] = 256; return x[0];"), []bool{true})
}

func TestMistakesWithRecordsNameTheCure(t *testing.T) {
	dev := openChecked(t)
	checkRefusals[int](t, dev, map[string][]string{
		"use len, contains": {
			"x.Host.Len", "x.Host", "(int)x.Host", "x.Host ? 1 : 0", "!x.Host", "x.Host + 1", "-x.Host",
			"as_uint3(x.Host).x", "abs(x.Host)",
			"strlen(x.Host)", `printf("%s", x.Host)`, "*x.Host", "switch (x.Host) { default: return 1; }",
		},
		"join them in a Go stage": {"len(x.Host + x.Path)", `len("a" + x.Host)`, `len("a" + "b")`, `x.Host += "a"; return 0;`},
		"double quotes":           {"x.Host == 'c'", "index(x.Host, '.')", "x.Host == 'abc'"},
		"use slice":               {"x.Host[0]"},
		"use len":                 {"sizeof(x.Host)"},
		"as 'string'":             {"x.Host == 0", "len((string)1)", "len(yes ? x.Host : 0)", "named n = {0, 5, 1}; return 0;"},
		"made of parts":           {"len((string){0, 5, 1})"},
		"by name":                 {"((uint *)&x.Host)[1]", "void *p = &x; return 0;", "uint a[3] = {}; return len(*(string *)a);"},
		"use a struct":            {"union { string s; uint n[3]; } u; return 0;"},
		"uninitialized":           {"string s = s; return len(s);"},
		"compare with each value": {`x.Host == "a" || "b"`},
		"give an integer":         {"len(slice(x.Host, 0, 1.5))"},
		"use its .V":              {"x.Age == 7", "7 < x.Age", "x.Age + 1", "x.Age", "x.Age ? 1 : 0"},
		"{v, true}":               {"request r = {.Age = 5}; return 0;", "x.Age = 5; return 0;"},
		"is given for a time": {"x.Time = x.Ratio; return 0;", "x.Time += x.Ratio; return 0;",
			"request r = {.Time = x.Ratio}; return 0;"},

		"x (request {Host, Path,":                      {"y"},
		"host (string), nothing (string), since (time": {"y"},
		"yes (bool), the type T (long)":                {"y"},
	})
	checkRefusals[time.Time](t, dev, map[string][]string{"is given for a time": {"x.Time * x.Ratio", "x.Ratio"}})
	checkRefusals[sql.Null[int]](t, dev, map[string][]string{"(T){v, true}": {"x.Size"}, "T (sql.Null[long] {V, Valid})": {"y"}})
}

// randomString has few different bytes, so that strings often match, and a length near a multiple of a word's.
func randomString(rng *rand.Rand) string {
	s := make([]byte, max(8*rng.IntN(4)+rng.IntN(5)-2, 0))
	for i := range s {
		s[i] = "aaaab\x00\x01\x80\xff"[rng.IntN(9)]
	}
	return string(s)
}

func TestStringFunctionsAgreeWithGo(t *testing.T) {
	type question struct {
		S, T   string
		Lo, Hi int8
	}
	type answer struct {
		Equal, Less, Greater, Contains, Prefix, Suffix bool
		Index                                          int
		Slice                                          string
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var questions []question
	var want []answer
	for range 500 {
		q := question{randomString(rng), randomString(rng), int8(rng.IntN(20) - 3), int8(rng.IntN(34) - 3)}
		lo := min(max(int(q.Lo), 0), len(q.S))
		hi := min(max(int(q.Hi), lo), len(q.S))
		q.T = []string{q.T, q.S, q.S[lo:hi], q.S[:hi], q.S[lo:], q.S[:lo] + "b" + q.S[min(lo+1, len(q.S)):]}[rng.IntN(6)]
		questions = append(questions, q)
		want = append(want, answer{
			q.S == q.T, q.S < q.T, q.S > q.T, strings.Contains(q.S, q.T), strings.HasPrefix(q.S, q.T), strings.HasSuffix(q.S, q.T),
			strings.Index(q.S, q.T), q.S[lo:hi],
		})
	}
	const code = `(T){x.S == x.T, x.S < x.T, x.S > x.T, contains(x.S, x.T), has_prefix(x.S, x.T), has_suffix(x.S, x.T),
		index(x.S, x.T), slice(x.S, x.Lo, x.Hi)}`
	check := func(t *testing.T, dev *clmem.Device) {
		got := mapAll[answer](t, dev, questions, code)
		for i, q := range questions {
			equal(t, fmt.Sprintf("%#v", q), got[i], want[i])
		}
	}
	check(t, openChecked(t))
	onAllKernels(t, check)
}

func TestStringsOfSeveralTextsMeet(t *testing.T) {
	onAllKernels(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		left := streamOf(p, "a", "z", "", "same", "skip")
		right := streamOf(p, "b", "y", "", "same", "a")
		greater := stage.Map[string](left, `x == y ? "equal" : x > y ? x : y`, ops.Vars{"y": right})
		kept := stage.Filter(greater, "x != unwanted", ops.Vars{"unwanted": "skip"})
		got := record(stage.Map[string](kept, `x == "equal" ? "=" : x`))
		mustRun(t, p)
		equalSlices(t, "a fused run", got.all(), []string{"b", "z", "=", "="})

		p = stage.New(dev)
		numbered := stage.Map[string](streamOf(p, 1, 2), `x == 1 ? "one" : "two"`)
		got = record(stage.Filter(stage.Merge(streamOf(p, "ten", "six"), numbered), `has_prefix(x, "t")`))
		mustRun(t, p)
		equalSlices(t, "after Merge", slices.Sorted(slices.Values(got.all())), []string{"ten", "two"})
	})
}

func TestALongStringGivesTheRightResultOrFails(t *testing.T) {
	dev := openChecked(t)
	// llvmpipe's turns run out just before, within or just after the search of one of these.
	for _, words := range []int{1000, 32750, 32766, 65500, 65530, 65535, 70000} {
		if dev.Info().Platform == "Oclgrind" && words > 1000 {
			break
		}
		long := strings.Repeat("12345678", words)
		for _, cond := range []string{`contains(x, "end")`, `slice(x, 0, len(x) - 1) < x && has_suffix(x, "end")`} {
			p := stage.New(dev)
			in := slices.Concat([]string{long + "end", long}, slices.Repeat([]string{"end"}, 90))
			got := record(stage.Map[int](stage.Filter(streamOf(p, in...), cond), "len(x)"))
			_, err := run(t, p)
			if err != nil && words > 1000 && strings.Contains(err.Error(), "65,535 turns") {
				continue
			}
			must(t, err)
			equalSlices(t, cond, got.all(), slices.Concat([]int{len(long) + 3}, slices.Repeat([]int{3}, 90)))
		}
	}
}
