package stage

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/bridge"
)

type handle = bridge.Handle

// bridged is the bridge.Stream of a stream.
type bridged struct{ *stream }

func chunkOf(c bridge.Chunk) *Chunk {
	chunk, _ := c.(*Chunk)
	return chunk
}

func (b bridged) ResizeRows(c bridge.Chunk, n int) clmem.View[byte] {
	b.resize(chunkOf(c), n)
	return b.bytesAt(chunkOf(c))
}

func (b bridged) Len(c bridge.Chunk) int { return chunkOf(c).part(b.stream).length }

func (b bridged) Dropped(c bridge.Chunk) int {
	if b.joints != nil {
		return 0 // it is other text than the source's
	}
	return chunkOf(c).dropped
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

func (b bridged) AddOutput(o bridge.Output) { b.pipeline.outputs = append(b.pipeline.outputs, o) }

// openOutputs returns those that must be closed.
func openOutputs(outputs []bridge.Output) ([]bridge.Output, error) {
	for i, o := range outputs {
		if err := o.Open(); err != nil {
			return outputs[:i], inStage(err)
		}
	}
	for _, o := range outputs {
		if err := o.Begin(); err != nil {
			return outputs, inStage(err)
		}
	}
	return outputs, nil
}

func closeOutputs(outputs []bridge.Output) (first error) {
	for _, o := range outputs {
		first = cmp.Or(first, o.Close())
	}
	return inStage(first)
}

func inStage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage: %w", err)
}
