package jetstream

import (
	"context"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// sendAtLeastOnce goes on after a failure with one message, so that a full stream does not take later ones ahead of it.
func (w *writer) sendAtLeastOnce(ctx context.Context, results []result) error {
	for len(results) > 0 {
		most := windowMessages
		err := w.retry.until(ctx, func(ctx context.Context) (err error) {
			results, err = w.sendWithIDs(ctx, results, most)
			most = 1
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sendWithIDs sends one window, and returns the results that are left.
func (w *writer) sendWithIDs(ctx context.Context, results []result, most int) (_ []result, err error) {
	messages := window(results, most)
	for i, m := range messages {
		if m.Header.Get(natsjs.MsgIDHeader) == "" {
			m.Header.Set(natsjs.MsgIDHeader, w.label(results[i].number))
		}
	}
	var left []result
	for i, failure := range store(ctx, w.to.JS.Conn(), w.to.Name, messages) {
		if failure == nil {
			continue
		}
		if hasCode(failure, notStored) { // a replicated stream before 2.12 would go on refusing that ID
			w.at.Results++
			results[i].number = w.at.Results
		}
		if err == nil {
			err = w.explain(ctx, failure, messages[i])
		}
		left = append(left, results[i])
	}
	results = results[len(messages)-len(left):]
	copy(results, left)
	return results, err
}

// notStored is the answer of a full stream.
const notStored natsjs.ErrorCode = 10077
