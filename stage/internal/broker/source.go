// Package broker has what the sources and sinks of message brokers share. A broker's package brings a Reader and a Writer.
package broker

import (
	"context"
	"fmt"
	"io"
	"maps"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
)

// The most that a chunk has.
const (
	textLen     = 2 << 20
	textRecords = 1 << 17
	recordsLen  = 1 << 14
)

// A Position is how far a partition has been read. A Checkpoint saves it.
type Position struct {
	Partition string
	Next      int64  // the offset or the sequence to read next
	Origin    string // tells the topic or the stream from another that has since taken its name
	Taken     int    // the bytes of message Next that have been read, if it is longer than a chunk
}

// A Batch is messages of one partition, in order, or just news of it.
type Batch[M any] struct {
	Messages []M
	// After is where to go on once they are read. It may pass over what the Reader does not give, such as the markers of transactions.
	After    Position
	Begins   bool // it has no messages, and makes the partition known. That must be so of all before the first gives any
	Ends     bool // no more of the partition follows, until it begins again
	CaughtUp bool // no more of it had arrived
}

// A Reader reads the messages of a topic or a stream. But for Quiet and Settle, its methods are called one at a time.
type Reader[M any] interface {
	// Open gets the positions that a Checkpoint has saved, by partition. It waits for a broker that is away.
	Open(ctx context.Context, saved map[string]Position) error
	// Partitions returns those that Open has found.
	Partitions() []string
	// Next waits for a batch. It returns io.EOF after the last. When ctx ends it returns that one's error, and may drop
	// what it has fetched.
	Next(ctx context.Context) (Batch[M], error)
	// Quiet reports whether Next has returned all that the broker has of a partition or, given "", of any. It is false
	// while the broker is away.
	Quiet(partition string) bool
	// Close is called whatever becomes of Open, or without it.
	Close() error

	// Number returns a message's offset or sequence.
	Number(M) int64
	Data(M) []byte
	// Past returns the position that follows a message. Next has just given it, with the position after.
	Past(m M, after Position) Position
}

// Options say what kind of source a Reader makes.
type Options struct {
	Endless     bool
	Declaration string // which must not differ when it resumes
	// Settle, unless it is nil, is told each position whose results are safe, in order.
	Settle func(ctx context.Context, safe Position) error
}

// A source cuts a Reader's batches into pieces.
type source[M any] struct {
	reader Reader[M]
	out    bridge.Stream
	// take puts some of the batch's messages in the piece, and returns how many it is done with.
	take func(f *stage.Filling, messages []M) int

	batch   *Batch[M]           // the rest of the current one
	reached map[string]Position // by partition
	holding holding
}

func add[M, T any](out *stage.Stream[T], s *source[M], o Options) {
	s.out, s.reached = bridge.Of(out), map[string]Position{}
	from := stage.Source[Position]{
		Streams: []stage.Port{out}, Pieces: stage.Partitioned, Endless: o.Endless,
		Resume: s.open, Partitions: s.reader.Partitions, Fill: s.fill, Quiet: s.isQuiet, Close: s.reader.Close,
	}
	if o.Settle != nil {
		from.Settle = func(ctx context.Context, position Position, failure error) error {
			return s.settle(ctx, o.Settle, position, failure)
		}
	}
	s.out.Declare(o.Declaration)
	stage.AddSource(out.Pipeline(), from)
}

func (s *source[M]) open(ctx context.Context, saved map[string]Position) error {
	maps.Copy(s.reached, saved)
	return s.reader.Open(ctx, saved)
}

// settle passes on nothing for a piece that has failed. If the run goes on, a later one's position covers it.
func (*source[M]) settle(ctx context.Context, settle func(context.Context, Position) error, position Position, failure error) error {
	if failure != nil {
		return nil //nolint:nilerr // the run knows of it
	}
	return settle(ctx, position)
}

func (s *source[M]) fill(ctx context.Context, f *stage.Filling) (Position, error) {
	if s.batch == nil {
		s.holding.begin()
		batch, err := s.reader.Next(ctx)
		if err != nil {
			return Position{}, err
		}
		s.batch = &batch
		s.holding.take(batch.After.Partition)
	}
	b := s.batch
	f.Partition, f.BeginsPartition = b.After.Partition, b.Begins
	if err := s.checkTaken(); err != nil {
		return Position{}, err
	}
	if len(b.Messages) > 0 {
		done := s.take(f, b.Messages)
		b.Messages = b.Messages[done:]
	}
	position := s.reached[f.Partition]
	if len(b.Messages) > 0 {
		return position, nil
	}
	if b.After.Next != position.Next || position.Taken == 0 {
		position = b.After
	}
	f.EndsPartition, f.CaughtUp = b.Ends, b.CaughtUp
	s.reached[f.Partition], s.batch = position, nil
	return position, nil
}

// checkTaken makes sure that a message of which a part has been read is the one that goes on.
func (s *source[M]) checkTaken() error {
	b := s.batch
	reached := s.reached[b.After.Partition]
	switch {
	case reached.Taken == 0:
		return nil
	case b.Begins && !s.out.Saves(): // after a rebalance
		delete(s.reached, reached.Partition)
		return nil
	case len(b.Messages) == 0 && b.After.Next == reached.Next:
		return nil
	case len(b.Messages) > 0 && s.reader.Number(b.Messages[0]) == reached.Next && reached.Taken <= len(s.reader.Data(b.Messages[0])):
		return nil
	}
	return fmt.Errorf("%s: message %d is gone, and only its first %d bytes were read: %w", reached.Partition,
		reached.Next, reached.Taken, io.ErrUnexpectedEOF)
}

// pass notes that the first n of the messages are read.
func (s *source[M]) pass(messages []M, n int) int {
	if n > 0 {
		s.reached[s.batch.After.Partition] = s.reader.Past(messages[n-1], s.batch.After)
	}
	return n
}

func (s *source[M]) isQuiet(partition string) bool {
	return s.holding.lacks(partition) && s.reader.Quiet(partition) && s.holding.lacks(partition)
}
