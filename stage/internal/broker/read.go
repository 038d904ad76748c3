package broker

import (
	"bytes"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// ReadText adds a source of the messages' data, each with a line end.
func ReadText[M any](p *stage.Pipeline, reader Reader[M], o Options) *stage.Stream[byte] {
	out, s := stage.NewStream[byte](p, textLen), &source[M]{reader: reader}
	s.take = func(f *stage.Filling, messages []M) int {
		text, done := s.takeText(f, out.Room(f)[:0], messages[:min(len(messages), textRecords)])
		out.Commit(f, len(text))
		return done
	}
	add(out, s, o)
	return out
}

func (s *source[M]) takeText(f *stage.Filling, text []byte, messages []M) (_ []byte, done int) {
	framing := &bridge.Messages{Numbers: make([]int64, 0, len(messages)), Ends: make([]int, 0, len(messages))}
	s.out.SetMessages(f.Chunk, framing)
	taken := s.reached[f.Partition].Taken
	for i, m := range messages {
		data, ending := s.reader.Data(m), ""
		if !bytes.HasSuffix(data, []byte{'\n'}) {
			ending = "\n"
		}
		data = data[taken:]
		end := len(text) + len(data) + len(ending)
		if end > textLen && i > 0 {
			return text, s.pass(messages, i)
		}
		framing.Numbers = append(framing.Numbers, s.reader.Number(m))
		framing.Ends = append(framing.Ends, end)
		if end > textLen {
			s.stopWithin(m, taken+textLen)
			return append(text, data[:textLen]...), 0
		}
		text = append(text, data...)
		text = append(text, ending...)
		taken = 0
	}
	return text, s.pass(messages, len(messages))
}

// stopWithin notes that a message which is longer than a chunk goes on in the next.
func (s *source[M]) stopWithin(m M, taken int) {
	position := s.reader.Past(m, s.batch.After)
	position.Next, position.Taken = s.reader.Number(m), taken
	s.reached[position.Partition] = position
}

// Read adds a source of what decode makes of each message.
func Read[M, T any](p *stage.Pipeline, reader Reader[M], o Options, decode func(M) (T, error)) *stage.Stream[T] {
	out, s := stage.NewStream[T](p, recordsLen), &source[M]{reader: reader}
	s.take = func(f *stage.Filling, messages []M) (done int) {
		values, framing := out.Room(f)[:0], new(bridge.Messages)
		for _, m := range messages[:min(len(messages), recordsLen)] {
			value, err := decode(m)
			if err == nil {
				values = append(values, value)
				framing.Numbers = append(framing.Numbers, reader.Number(m))
			} else if !f.Reject(&stage.RecordError{Line: reader.Number(m), Record: string(reader.Data(m)), Err: err}) {
				break
			}
			done++
		}
		out.Commit(f, len(values))
		s.out.SetMessages(f.Chunk, framing)
		return s.pass(messages, done)
	}
	add(out, s, o)
	return out
}
