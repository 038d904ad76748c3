package command

import (
	"github.com/clflow/clflow/internal/backend"
	"github.com/clflow/clflow/internal/engine"
)

// Verify reads flag, which is a uint32, and gives it to judge. An error from that spoils
// the outputs, so no later command reads them before the verdict.
func Verify(flag Region, outputs []Region, judge func(uint32) error) *Node {
	b := newBuilder("check")
	b.use(flag, engine.Reads)
	for _, r := range outputs {
		b.use(r, engine.Reads|engine.Writes)
	}
	if b.Err != nil {
		return b.done()
	}
	context, at := b.Device.Backend, b.operand(flag)
	b.Judge = func(slots []*backend.Buffer) error {
		value, err := context.Peek(at, slots)
		if err != nil {
			return err
		}
		return judge(value)
	}
	return b.as(engine.Verdict)
}
