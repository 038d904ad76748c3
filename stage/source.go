package stage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
	"github.com/clflow/clflow/stage/internal/checkpoint"
	"github.com/clflow/clflow/stage/internal/store"
)

// A Source is where streams enter a pipeline, a piece for each chunk. [AddSource] adds one. P is the
// position of a piece in the input: an offset, say, or the messages that it holds.
type Source[P any] struct {
	// Streams are from [NewStream], with a capacity.
	Streams []Port
	Pieces  Pieces
	// Overlap is as the [Overlap] option, for each of the Streams.
	Overlap int

	// Fill writes the next piece to [Stream.Room], calls [Stream.Commit], and returns its position. The calls come
	// one at a time. [io.EOF] ends the source, and any other error the run, both after what was committed with them.
	// A position that comes with an error, and with no record committed or rejected, is ignored.
	//
	// ctx ends on Stop and when the run fails. Fill then returns what it has, with ctx's error.
	// If it takes over half a second for that it is left behind, and Run reports it.
	Fill func(ctx context.Context, f *Filling) (P, error)

	// The rest is optional.

	// Resume is called before anything is read or written, and lets the source be used with a [Checkpoint]. It is given the last
	// position that is saved of each partition, by Filling.Partition, and Fill must go on from just after those. Without a Checkpoint, or
	// at its first run, it is given none. ctx ends on Stop. The zero position of a piece that has no elements is not saved.
	//
	// Positions are saved with encoding/gob, so P must have only exported fields and no pointers, or else have MarshalBinary.
	Resume func(ctx context.Context, saved map[string]P) error
	// Settle is told the fate of each piece, as [Pipeline.AfterSinks] is, perhaps while Fill runs.
	// A nil failure means that its results are safe, so it may be acknowledged.
	Settle func(ctx context.Context, position P, failure error) error
	// Buffered is asked after Stop whether the source has taken input that no piece has had. If so, Fill is called again.
	Buffered func() bool
	// Close is called once, after the last Settle, whatever becomes of Run.
	Close func() error
	// KeepsRoom means that something may go on writing to the Room of the last call of Fill, as a blocked Read does.
	KeepsRoom bool

	// These matter to the windows of agg.Group.

	Endless bool // it goes on until Stop
	InTurn  bool // its partitions come one after another, and so share a clock
	// Partitions is asked after Resume for those that are known from the start. Behind a [Merge], windows could
	// otherwise close before they begin.
	Partitions func() []string
	// Quiet reports whether Fill has returned all that has arrived of a partition or, given "", of any. It may be called from any
	// goroutine. Without it, a source is quiet while a call of Fill is long in returning.
	Quiet func(partition string) bool
}

// Pieces says what a source's pieces are.
type Pieces uint8

// The kinds of piece.
const (
	Plain       Pieces = iota // each is zipped with a piece of every other source
	Divisible                 // likewise, but its one stream may be cut anywhere, to stay in step with others of its capacity
	Partitioned               // each has a Partition; only a [Merge] can join it with another source

	slicePieces // as Divisible where a Map or a Filter pairs it with another source, and else as Plain
	keyedPieces // each has a key, as with CutBy; the source is the only one
	callPieces  // each has callers that wait for Settle, as with Serve; the source is the only one
)

// A Filling is a piece that a [Source] is writing.
type Filling struct {
	Chunk *Chunk
	// A Partitioned source sets Partition. If that is a peer, who must not be able to end the run, it also sets
	// Disconnect: without [OnReject], a bad record is then logged, and Disconnect is called.
	Partition  string
	Disconnect func()
	// EndsPartition says that no piece of Partition follows this one, which may be empty. Other partitions end with their source.
	EndsPartition bool
	// BeginsPartition, on an empty piece, makes a partition known before it has any input, so that windows wait for it.
	BeginsPartition bool
	// CaughtUp says that no more of the partition had arrived when the piece was done.
	CaughtUp bool

	// A source of keyedPieces gives an empty one with endsGroup between two groups.
	key       int64
	endsGroup bool

	rooms   map[*stream][]byte
	lengths map[*stream]int
	inlet   *inlet
	verdict error // of a bad record, which ends the run after this piece
	settle  func(ctx context.Context, failure error) error

	// These are for a Checkpoint: where the piece leaves the source, and each of its streams.
	position []byte
	marks    []streamMark
	offsets  []int64

	cutShort   bool     // by a record that no row can hold, of which the position knows nothing
	passedOver []string // the partition of each bad record that has been dropped
}

// Room returns the memory for the piece's elements of s, which the device will read. It holds anything.
func (s *Stream[T]) Room(f *Filling) []T {
	room, ok := f.rooms[&s.stream]
	if !ok {
		panic(fmt.Errorf("%w: %s is not among the source's Streams", clmem.ErrInvalid, s.name))
	}
	if q, ok := s.queue.(*recordQueue[T]); ok {
		if q.room == nil {
			q.room = make([]T, s.capacity)
		}
		return q.room
	}
	return store.Elements[T](room)
}

// Commit says that the first n elements of the Room are the piece's.
func (s *Stream[T]) Commit(f *Filling, n int) { f.lengths[&s.stream] = len(s.Room(f)[:n]) }

// source is a Source without its type parameter.
type source struct {
	name            string
	index           int
	streams         []*stream
	pieces          Pieces
	settles         bool
	endless, inTurn bool
	load            *step // FromEach's Go stage

	positionType string
	resume       func(ctx context.Context, saved map[string][]byte) error

	fill     func(context.Context, *Filling) error
	buffered func() bool
	quiet    func(partition string) bool
	known    func() []string
	close    func() error
}

// AddSource adds a source. Its name in errors and in [Stats] is "source", "source 2" and so on.
func AddSource[P any](p *Pipeline, from Source[P]) {
	p.declare()
	name := numbered("source", len(p.sources))
	s := &source{
		name: name, index: len(p.sources), streams: p.own(name, from.Streams), pieces: from.Pieces,
		settles: from.Settle != nil, buffered: from.Buffered, close: from.Close,
		endless: from.Endless, inTurn: from.InTurn, quiet: from.Quiet, known: from.Partitions,
	}
	s.fill = func(ctx context.Context, f *Filling) error {
		position, err := from.Fill(ctx, f)
		for _, st := range s.streams {
			if st.queue != nil {
				f.lengths[st] = st.queue.push(f, f.lengths[st])
			}
		}
		f.settle = func(ctx context.Context, failure error) error { return from.Settle(ctx, position, failure) }
		if p.saves() {
			notePosition(f, position)
		}
		return err
	}
	if from.Resume != nil {
		addResume(p, s, from.Resume)
	}
	if (s.pieces == Divisible || s.pieces == slicePieces) && (len(s.streams) != 1 || s.settles) {
		p.Refuse("%s: pieces that may be cut are of one stream, and cannot be settled", name)
	}
	if (s.pieces == Divisible || s.pieces == slicePieces || s.pieces == callPieces) && from.Resume != nil {
		p.Refuse("%s: pieces that may be cut, or that are calls, cannot resume", name)
	}
	if from.Fill == nil {
		p.Refuse("%s: Fill is nil", name)
	}
	for _, st := range s.streams {
		switch {
		case st.capacity < 1:
			p.refuseCapacity(name, st.capacity)
		case from.Overlap > 0 && st.layout != nil:
			p.Refuse("%s: Overlap: %s", name, noRawRecords(st.layout.Go))
		case from.Overlap < 0 || st.capacity > math.MaxInt-from.Overlap:
			p.Refuse("%s: Overlap(%d) is out of range", name, from.Overlap)
		}
		st.addOwnText()
		st.hostFills, st.outlivesRun, st.origins = true, from.KeepsRoom, []*source{s}
		st.capacity, st.overlap, st.overlaps = st.capacity+from.Overlap, from.Overlap, from.Overlap > 0
	}
	p.sources = append(p.sources, s)
}

func addResume[P any](p *Pipeline, s *source, resume func(context.Context, map[string]P) error) {
	s.positionType = reflect.TypeFor[P]().String()
	if err := checkpoint.CheckType(reflect.TypeFor[P]()); err != nil && p.saves() {
		p.Refuse("Checkpoint: the position of %s: %v", s.name, err)
	}
	s.resume = func(ctx context.Context, saved map[string][]byte) (err error) {
		positions := map[string]P{}
		for partition, data := range saved {
			positions[partition], err = checkpoint.Unmarshal[P](data)
			if err != nil {
				return fmt.Errorf("its position in the checkpoint: %w", err)
			}
		}
		return resume(ctx, positions)
	}
}

// notePosition encodes it at once, since the source may go on to change what it refers to.
func notePosition[P any](f *Filling, position P) {
	if !f.hasElements() && reflect.ValueOf(&position).Elem().IsZero() {
		return
	}
	var err error
	f.position, err = checkpoint.Marshal(&position)
	if err != nil {
		f.cutShort, f.verdict = true, fmt.Errorf("saving its position: %w", err)
	}
}

func (f *Filling) hasElements() bool {
	return slices.ContainsFunc(f.inlet.streams, func(s *stream) bool { return f.lengths[s] > 0 })
}

// outputs returns its streams, or that of its Go stage.
func (s *source) outputs() []*stream {
	if s.load != nil {
		return s.load.outputs
	}
	return s.streams
}

func closeSources(sources []*source) (first error) {
	for _, s := range sources {
		if s.close == nil {
			continue
		}
		if err := call.Start(s.close).Wait(); err != nil {
			first = cmp.Or(first, fmt.Errorf("stage: %s: %w", s.name, err))
		}
	}
	return first
}
