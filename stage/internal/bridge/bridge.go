// Package bridge lends the packages beside stage what users have no need of: the rows of a stream of records,
// the clocks of its partitions, and the files, outputs and saved state of a pipeline.
package bridge

import (
	"io/fs"

	"github.com/clflow/clflow/clmem"
)

// A Chunk is a *stage.Chunk.
type Chunk interface{ Seq() int64 }

// A Port is a *stage.Stream.
type Port interface{ bridged() Stream }

// A Stream is what a Port has beside its public methods.
type Stream interface {
	Grouping
	Grouped
	Saving
	// ResizeRows is Resize for any stream, and returns the bytes of the rows.
	ResizeRows(c Chunk, n int) clmem.View[byte]
	// Len is that of the Port.
	Len(c Chunk) int
	// Dropped returns how many records the source has rejected between the chunk and the one before it in its partition.
	Dropped(c Chunk) int
	// PointInto lets the strings of the rows point into a stream of bytes, and returns the ID of that text.
	// Steps that are declared later may not change the text.
	PointInto(text Port) uint32
	// JoinPartitions makes the stream one partition to later stages, and has it get at least one chunk.
	JoinPartitions()
	// MustArrive keeps OnError from dropping the chunk, since later ones make no sense without it.
	MustArrive(c Chunk)
	// Files returns the files that the pipeline uses, to which the caller may add.
	Files() *[]fs.FileInfo
	// Messages returns those that the chunk has of a source's stream, or nil if it has other input.
	Messages(c Chunk) *Messages
	// SetMessages is for the source's Fill.
	SetMessages(c Chunk, m *Messages)
}

// Messages are those of a broker. The first may have begun in an earlier chunk.
type Messages struct {
	Numbers []int64 // their offsets or sequences
	Ends    []int   // in a text; the last is beyond it if the message goes on
}

// Handle is embedded by a stage.Stream, which makes that a Port.
type Handle struct{ stream Stream }

// Wrap returns the Handle for s.
func Wrap(s Stream) Handle { return Handle{s} }

func (h Handle) bridged() Stream { return h.stream }

// Of returns the Stream behind a Port.
func Of(p Port) Stream { return p.bridged() }
