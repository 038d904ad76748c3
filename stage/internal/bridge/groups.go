package bridge

import (
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/expr"
)

// Grouping is what a Stream has for an operator that keeps time by its partitions, and gives rows when windows close.
// These methods are those of its input.
type Grouping interface {
	// Bind gives pieces of code the variables that a Map could have.
	Bind(stage string, pieces []Code) Operands
	// Reject is that of the Chunk, for the ith element of a stream that the Operator Sees.
	Reject(c Chunk, i int, reason error) (goOn bool, _ error)
	// Partitions returns those that are known from the start.
	Partitions(c Chunk) []*Partition
	Arrival(c Chunk) Arrival
	// Endless reports whether a source never ends by itself.
	Endless() bool
	// Windows returns nil unless the elements are the rows of a Group that has a Window, with at most Filters between.
	Windows() *Windows
}

// Grouped has the methods of such an operator's output.
type Grouped interface {
	// Watch follows the Add of the operator. It makes the stream one partition, and has Stats show the figures, which
	// any goroutine may ask for. Windows may be nil.
	Watch(figures func() GroupStats, windows *Windows)
	// MayGive reports whether the stream may have elements in the chunk, which must not mix partitions.
	MayGive(c Chunk) bool
	// Owe says whether there is more to give. While there is, empty chunks come, the sources wait, and so does the end of the input.
	Owe(c Chunk, more bool)
	// Wake asks for an empty chunk at that time or earlier.
	Wake(c Chunk, at time.Time)
	// Lasting marks an error that OnError cannot pass over.
	Lasting(error) error
}

// Code is a piece of it, with its variables.
type Code struct {
	Text string
	Vars []map[string]any
}

// Operands say where code finds its input.
type Operands struct {
	Streams []Port // among the variables
	// Shapes is At with no elements.
	Shapes func(dev *clmem.Device) (in *expr.Expr, pieces []Code)
	// At is for the elements from one index up to another, in a Step.
	At func(c Chunk, from, to int) (in *expr.Expr, pieces []Code)
}

// A Partition is known by its address.
type Partition struct {
	Name string
	Key  string // by which a Checkpoint knows it
	// IsQuiet reports whether all of its input that has arrived is in chunks. Any goroutine may call it.
	IsQuiet func() bool
}

// An Arrival is what a chunk tells of a stream's partitions.
type Arrival struct {
	At      time.Time
	Begun   []*Partition
	Of      *Partition // whose elements it has, or nil
	Name    string     // of that, for now
	Ends    bool       // Of has no more
	Quiet   []*Partition
	Last    bool // all input has ended, and nothing has failed
	Failing bool // the run ends with this chunk, or soon after
}

// Windows are those of a Group.
type Windows struct {
	Field string
	// FirstOpen returns the start of the first that has not come out by the end of the chunk, in nanoseconds.
	FirstOpen func(c Chunk) int64
}

// GroupStats is a stage.GroupStats.
type GroupStats struct {
	Name   string
	Open   int64
	Time   time.Time
	Behind time.Duration
	HeldBy string
	Status string
}
