package trace_test

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

type picture struct {
	size   int
	Height float64  `xml:"height,attr"`
	Texts  []string `xml:"text"`
	Paths  []struct {
		Class string `xml:"class,attr"`
		D     string `xml:"d,attr"`
	} `xml:"path"`
	Lanes []struct {
		Rects []rect   `xml:"rect"`
		Texts []string `xml:"text"`
	} `xml:"g"`
}

type rect struct {
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	Width  float64 `xml:"width,attr"`
	Height float64 `xml:"height,attr"`
	Fill   string  `xml:"fill,attr"`
	Title  string  `xml:"title"`
}

func draw(t *testing.T, spans []trace.Span) picture {
	t.Helper()
	var out bytes.Buffer
	if err := trace.WriteSVG(&out, spans); err != nil {
		t.Fatal(err)
	}
	p := picture{size: out.Len()}
	if err := xml.Unmarshal(out.Bytes(), &p); err != nil {
		t.Fatal(err)
	}
	for _, r := range p.rects() {
		if inside := r.X >= 0 && r.X+r.Width <= 960 && r.Y >= 0 && r.Y+r.Height <= p.Height; !inside || r.Width < 1 || r.Height < 1 {
			t.Fatalf("%+v cannot be seen", r)
		}
	}
	return p
}

func (p picture) rects() []rect {
	var all []rect
	for _, l := range p.Lanes {
		all = append(all, l.Rects...)
	}
	return all
}

func (p picture) expectTexts(t *testing.T, want ...string) {
	t.Helper()
	for _, text := range want {
		if !slices.Contains(p.Texts, text) {
			t.Errorf("%q is not among %q", text, p.Texts)
		}
	}
}

func TestTimelineIsToScale(t *testing.T) {
	spans := pipeline(3) // 440 µs, and each lane is a step behind the last
	for i := range spans {
		spans[i].Start += time.Hour
		spans[i].End += time.Hour
	}
	p := draw(t, spans)
	p.expectTexts(t, "gpu", "upload", "compute", "download", "0 µs", "400 µs", "68%", "48%", "27%")
	upload := p.Lanes[0].Rects
	step := upload[1].X - upload[0].X
	for i, lane := range p.Lanes {
		for chunk, r := range lane.Rects {
			x, width := upload[0].X+step*float64(chunk+i), step*(1-0.3*float64(i))
			if math.Abs(r.X-x) > 1 || math.Abs(r.Width-width) > 1 {
				t.Errorf("got %+v, want x %g and width %g", r, x, width)
			}
		}
	}
	if arrows := p.Paths[len(p.Paths)-1]; len(p.rects()) != 9 || arrows.Class != "arrow" || strings.Count(arrows.D, "M") != 6 {
		t.Errorf("got %d bars and arrows %+v, want 9 and 6", len(p.rects()), arrows)
	}
}

func TestOverlappingSpansDoNotHideEachOther(t *testing.T) {
	for seed := range uint64(20) {
		rects := draw(t, scattered(seed, 100)).rects()
		if len(rects) != 100 {
			t.Fatalf("seed %d: got %d bars, want 100", seed, len(rects))
		}
		for i, a := range rects {
			for _, b := range rects[:i] {
				if a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Y+b.Height && b.Y < a.Y+a.Height {
					t.Fatalf("seed %d: %+v overlaps %+v", seed, a, b)
				}
			}
		}
	}
	draw(t, piledUp(5)).expectTexts(t, "Host", "5 at once", "100%")
}

func TestLargeTimelinesStaySmallAndShowFailures(t *testing.T) {
	for _, spans := range [][]trace.Span{pipeline(33334), piledUp(100000)} {
		spans[54321].Err = "spoiled"
		p := draw(t, spans)
		if p.size > 1<<20 || p.Height > 300 {
			t.Errorf("got %d bytes and a height of %g", p.size, p.Height)
		}
		if !slices.ContainsFunc(p.rects(), func(r rect) bool { return r.Fill != "" }) {
			t.Error("the failed span is not marked")
		}
	}
}

func TestLanesAreGroupedByDeviceAndFamily(t *testing.T) {
	var spans []trace.Span
	for i, lane := range [][2]string{{"gpu", "queue 10"}, {"", "source"}, {"", "sink 2"}, {"gpu", "queue 9"}, {"", "log"}, {"", "sink"}} {
		spans = append(spans, trace.Span{Device: lane[0], Lane: lane[1], Start: time.Duration(i) * us})
	}
	want := []string{"Host", "source", "sink", "sink 2", "log", "gpu", "queue 9", "queue 10"}
	got := slices.DeleteFunc(draw(t, spans).Texts, func(text string) bool { return !slices.Contains(want, text) })
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLabelsAreShortenedToFit(t *testing.T) {
	var spans []trace.Span
	for i, name := range []string{"fill x", "a long name 12", "a longer name, of sha256", "no room"} {
		start := time.Duration(i) * 250 * us
		spans = append(spans, trace.Span{Name: name, Start: start, End: start + []time.Duration{60 * us, 60 * us, 60 * us, 10 * us}[i]})
	}
	if got, want := draw(t, spans).Lanes[0].Texts, []string{"fill x", "12", "a long…"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDegenerateTimelines(t *testing.T) {
	draw(t, nil).expectTexts(t, "Nothing was traced.")
	draw(t, []trace.Span{{Start: us, End: us}}).expectTexts(t, "1 span in 0 ns.")
	draw(t, []trace.Span{{Start: us}, {End: math.MaxInt64}}).expectTexts(t, "2 spans in 9223372037 s.")
	draw(t, []trace.Span{{End: 999999, Estimated: true}}).
		expectTexts(t, "1 span in 1000 µs. Dashed: times estimated on the host, as the device gave none.")
}

func TestSVGKeepsNamesAsText(t *testing.T) {
	for _, n := range awkwardNames {
		p := draw(t, []trace.Span{{Name: n.name, Device: n.name, Lane: n.name, Err: n.name, End: us}})
		p.expectTexts(t, n.shown)
		if got := p.Lanes[0].Texts; !slices.Equal(got, []string{n.shown}) {
			t.Errorf("got label %q, want %q", got, n.shown)
		}
		if got, want := p.rects()[0].Title, n.shown+"\n1 µs\nfailed: "+n.shown; got != want {
			t.Errorf("got tooltip %q, want %q", got, want)
		}
	}
}
