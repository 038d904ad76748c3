package stage

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/call"
)

type handle = bridge.Handle

// bridged is the bridge.Stream of a stream.
type bridged struct{ *stream }

func (b bridged) ResizeRows(c bridge.Chunk, n int) clmem.View[byte] {
	chunk, _ := c.(*Chunk)
	b.resize(chunk, n)
	return b.bytesAt(chunk)
}

func (b bridged) Len(c bridge.Chunk) int {
	chunk, _ := c.(*Chunk)
	return chunk.part(b.stream).length
}

func (b bridged) PointInto(port bridge.Port) uint32 {
	bytes, _ := bridge.Of(port).(bridged)
	if bytes.asText == nil {
		bytes.asText = &text{id: record.NewText(), stream: bytes.stream}
		bytes.frozenAt = len(b.pipeline.steps)
	}
	b.texts = append(b.texts, bytes.asText)
	return bytes.asText.id
}

func (b bridged) JoinPartitions() {
	b.joints = []*stream{b.stream}
	b.pipeline.endsPartitions = true
}

func (b bridged) Files() *[]fs.FileInfo { return &b.pipeline.files }

func (b bridged) Around(open, finish func() error) {
	b.pipeline.outputs = append(b.pipeline.outputs, output{open, finish})
}

// An output is something that a sink opens for the run, such as a file.
type output struct{ open, finish func() error }

// openOutputs returns the function that finishes those that it has opened.
func openOutputs(outputs []output) (finish func() error, err error) {
	opened := 0
	for err == nil && opened < len(outputs) {
		err = call.Start(outputs[opened].open).Wait()
		if err == nil {
			opened++
		}
	}
	return func() (first error) {
		for _, o := range outputs[:opened] {
			first = cmp.Or(first, call.Start(o.finish).Wait())
		}
		return inStage(first)
	}, inStage(err)
}

func inStage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage: %w", err)
}
