package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/checkpoint"
)

// A Message is one to send, as fields whose meaning is the Writer's. A nil field differs from an empty one.
type Message [][]byte

// A Writer sends messages of type M. Its methods are called one at a time, but for Split, which may be called beside Send.
type Writer[M any] interface {
	// Open, Begin, Position and Close are those of a bridge.Output. Open waits for a broker that is away.
	Open(ctx context.Context, from bridge.Start) error
	Begin(ctx context.Context) error
	Position() ([]byte, error)
	Close() error

	// Split appends the fields of m, or says why the broker would refuse it. They are copied at once.
	Split(fields Message, m *M) (Message, error)
	// Send is the Write of a bridge.Output. It gets at least one message, and returns when the broker has stored all.
	Send(ctx context.Context, messages []Message) error
}

var errNoMessage = errors.New("encode gave no message and no error; to leave records out, use stage.Filter")

// Write adds a Go stage that encodes each element, and a sink that sends the messages. The name and alone are those of a bridge.Output.
func Write[T, M any](in *stage.Stream[T], name string, alone bool, w Writer[M], encode func(T) (*M, error)) {
	var results stage.Var[[]byte]
	stage.Visit(in, name, func(_ context.Context, c *stage.Chunk, values []T) error {
		var packed []byte
		var fields Message
		for _, value := range values {
			m, err := encode(value)
			if err == nil && m == nil {
				err = errNoMessage
			}
			if err == nil {
				fields, err = w.Split(fields[:0], m)
			}
			if err == nil {
				packed = pack(packed, fields)
			} else if !c.Reject(&stage.RecordError{Line: -1, Record: value, Err: err}) {
				break
			}
		}
		*results.At(c) = packed
		return nil
	})
	bridge.Of(in).AddOutput(bridge.Output{
		Name: name, Alone: alone, Open: w.Open, Begin: w.Begin, Position: w.Position, Close: w.Close,
		Results: func(c bridge.Chunk) []byte {
			chunk, _ := c.(*stage.Chunk)
			packed := *results.At(chunk)
			*results.At(chunk) = nil // the chunk may be kept until the next save
			return packed
		},
		Write: func(ctx context.Context, results [][]byte) error {
			messages, err := unpack(results)
			if err != nil {
				return err
			}
			return w.Send(ctx, messages)
		},
	})
}

// pack appends the number of fields, and then for each 1 + its length, or 0 for nil, and its bytes.
func pack(dst []byte, m Message) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(m)))
	for _, field := range m {
		if field == nil {
			dst = append(dst, 0)
			continue
		}
		dst = binary.AppendUvarint(dst, uint64(len(field))+1)
		dst = append(dst, field...)
	}
	return dst
}

var errCutMessage = fmt.Errorf("%w: a message among its results is cut", checkpoint.ErrDamaged)

func unpack(results [][]byte) (messages []Message, _ error) {
	for _, rest := range results {
		for len(rest) > 0 {
			count, n := binary.Uvarint(rest)
			if n <= 0 || count > uint64(len(rest)) {
				return nil, errCutMessage
			}
			rest = rest[n:]
			m := make(Message, count)
			for i := range m {
				size, n := binary.Uvarint(rest)
				if n <= 0 || size > uint64(len(rest)-n)+1 {
					return nil, errCutMessage
				}
				rest = rest[n:]
				if size > 0 {
					m[i], rest = rest[:size-1:size-1], rest[size-1:]
				}
			}
			messages = append(messages, m)
		}
	}
	return messages, nil
}
