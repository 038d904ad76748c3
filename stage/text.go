package stage

import (
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/expr"
	"github.com/clflow/clflow/internal/record"
)

// A text is bytes that the strings of records point into. Steps move rows and never texts, so a
// stream's strings may lie in several: its source's, the literals of a Map, the values of a Dict.
type text struct {
	id     uint32
	stream *stream            // which has each chunk's bytes,
	fixed  func(*Chunk) *blob // or else they outlast the chunk
}

// addOwnText gives a stream that the host fills a text for its strings.
func (s *stream) addOwnText() {
	if s.layout == nil || !s.layout.HasStrings() {
		return
	}
	own := &NewStream[byte](s.pipeline, AnyLength).stream
	own.name = s.name + " text"
	own.owned, own.hostFills = true, true
	s.ownText = &text{id: record.NewText(), stream: own}
	s.texts = append(s.texts, s.ownText)
}

// traceTexts finds the texts of the streams that Maps, Filters and Merges write.
func (p *plan) traceTexts() {
	for _, s := range p.steps {
		if s.formula == nil && !slices.Contains(p.merges, s) {
			continue
		}
		switch out := s.outputs[0]; {
		case out.layout == nil || !out.layout.HasStrings():
		case s.formula == nil:
			out.texts = textsOf(s.inputs)
		case s.formula.filters:
			out.texts = s.inputs[0].texts
		default:
			out.texts = union(textsOf(s.inputs), s.formula.texts)
		}
	}
	for _, s := range p.streams {
		for _, needed := range withTexts(s) {
			needed.hostReads = needed.hostReads || s.hostReads
		}
	}
}

func textsOf(streams []*stream) (texts []*text) {
	for _, s := range streams {
		texts = union(texts, s.texts)
	}
	return texts
}

func union[T comparable](a, b []T) []T {
	both := slices.Clone(a)
	for _, element := range b {
		if !slices.Contains(both, element) {
			both = append(both, element)
		}
	}
	return both
}

// withTexts adds the streams that the host needs in order to read the given ones.
func withTexts(streams ...*stream) []*stream {
	for _, t := range textsOf(streams) {
		if t.stream != nil {
			streams = union(streams, []*stream{t.stream})
		}
	}
	return streams
}

func (t *text) onHost(c *Chunk) record.HostText {
	if t.stream == nil {
		return record.HostText{ID: t.id, Bytes: t.fixed(c).data}
	}
	return record.HostText{ID: t.id, Bytes: c.hostData(t.stream)}
}

func (t *text) onDevice(w *Work) expr.Text {
	c := w.chunk
	switch {
	case t.stream == nil:
		return expr.Text{ID: t.id, Bytes: w.upload(t.fixed(c))}
	case c.part(t.stream).length == 0:
		return expr.Text{ID: t.id, Bytes: nothing(c.Device())}
	}
	return expr.Text{ID: t.id, Bytes: c.part(t.stream).store.Region(c.part(t.stream).length)}
}

func nothing(dev *clmem.Device) command.Regional { return clmem.Temp[byte](dev, 0) }

// checkText refuses a step that would change the strings that point into s.
func (w *Work) checkText(s *stream) {
	if s.asText != nil && w.step.index >= s.frozenAt {
		w.refuse("it changes %s, which an earlier stage has parsed, and whose strings still lie in it; change a copy", s.name)
	}
}
