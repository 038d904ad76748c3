package stage

import "github.com/clflow/clflow/flow"

// usesOf returns the streams that a step's command may use: those that the step asked a view of.
func (w *work) usesOf(flow.Command) []use {
	uses := make([]use, 0, len(w.touched))
	for _, s := range w.touched {
		if w.chunk.part(s).store != nil {
			uses = append(uses, use{s, true})
		}
	}
	return uses
}
