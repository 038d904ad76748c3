package stage

import (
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

func (bridged) MustArrive(c bridge.Chunk) { chunkOf(c).mustArrive.Store(true) }

func (b bridged) Files() *[]fs.FileInfo { return &b.pipeline.files }

func (b bridged) Messages(chunk bridge.Chunk) *bridge.Messages {
	if b.joints != nil {
		return nil // it is other text than the source's
	}
	c := chunkOf(chunk)
	if m := c.messages; m != nil && c.part(b.stream).length == c.part(m.stream).length {
		return m.Messages
	}
	return nil
}

func (b bridged) SetMessages(c bridge.Chunk, m *bridge.Messages) {
	chunkOf(c).messages = &messages{m, b.stream}
}

// messages are those of a source's stream. Another that is as long, such as that of a Merge, is taken to have them too.
type messages struct {
	*bridge.Messages
	stream *stream
}

func inStage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stage: %w", err)
}
