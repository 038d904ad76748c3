package bridge

import "context"

// Saving is what a Stream has for the parts of a pipeline that a Checkpoint must know of.
type Saving interface {
	// Saves reports whether the pipeline has a Checkpoint.
	Saves() bool
	// Declare says, of a source's stream, what must not differ when it resumes.
	Declare(line string)
	// Keep follows the declaration of the step or the Go stage that has the state.
	Keep(Keeper)
	// AddOutput adds a sink of the stream.
	AddOutput(Output)
}

// A Work is a *stage.Work.
type Work interface{ Wait() error }

// A Keeper saves and restores the state of one stage.
type Keeper struct {
	Kind        string // those of one kind are known by their order
	OwnsBuffers bool   // its step may write buffers that are neither a stream's nor a State's
	// Declaration has a line for each thing that must not differ when it resumes. It is called after Prepare.
	Declaration func() string
	// Restore is called after Prepare, and before any chunk.
	Restore func(fields [][]byte) error
	// Save is called between two chunks, with a nil Work for a Go stage. It may give commands.
	// Its result is called once they have ended, while later chunks go on. A nil result puts the save off until no Group owes rows.
	Save func(Work) (Snapshot, error)
}

// A Snapshot returns the fields of a section.
type Snapshot func() ([][]byte, error)

// An Output is what a sink writes to, such as a file. With a Checkpoint, results reach it only once they are saved.
//
// When all else is ready, and before anything is read, Run opens every Output, and only then begins them. So one that
// is refused leaves the others as they were. Run closes those that it has tried to open. All calls must return when ctx ends.
type Output struct {
	Name  string // which must not differ when it resumes
	Alone bool   // with a Checkpoint, no other may have its Name

	// Results returns those of a chunk, as bytes. If it is nil they are the stream's own.
	Results func(Chunk) []byte

	Open  func(ctx context.Context, from Start) error
	Begin func(ctx context.Context) error
	// Write gets the Results of some chunks. With a Checkpoint they must be safe when it returns. The first call after
	// a Start that Owes has the same results as the last call of an earlier run, which may have written any part of
	// them.
	Write func(ctx context.Context, results [][]byte) error
	// Position is asked, with a Checkpoint, after Begin unless results are owed, and after each Write.
	Position func() ([]byte, error)
	Close    func() error
}

// A Start is where an Output is to go on.
type Start struct {
	ID       string // of this sink and this folder, and no other; "" without a Checkpoint
	Folder   string // of the Checkpoint
	Resumes  bool
	Position []byte // if it Resumes
	Owes     int    // the bytes of the results that follow Position
}

// RevisedError is an error of Write after which Position is asked, and saved with the same results: it has learnt what
// the next run must know.
type RevisedError struct{ Err error }

func (e RevisedError) Error() string { return e.Err.Error() }
func (e RevisedError) Unwrap() error { return e.Err }
