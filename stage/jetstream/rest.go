package jetstream

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

var errStuck = errors.New("the consumer is behind the stream, and gives nothing")

// holds reports whether the stream has a message on one of its Subjects at or after a sequence. If not, that covers all that the
// stream had when it was as seen, and the later state tells what it has removed.
//
// A consumer cannot say that. Its replica may be behind, its count of pending messages
// is, and from nats-server 2.10 on it does not report how far it has passed over others.
func (s Stream) holds(ctx context.Context, from uint64, seen *natsjs.StreamInfo) (_ bool, later natsjs.StreamState, _ error) {
	from = max(from, seen.State.FirstSeq, 1)
	if from > seen.State.LastSeq {
		return false, seen.State, nil
	}
	subjects := s.Subjects
	if len(subjects) == 0 {
		subjects = []string{">"}
	}
	for _, subject := range subjects {
		err := s.findNext(ctx, from, subject)
		if !hasCode(err, natsjs.JSErrCodeMessageNotFound) {
			return err == nil, later, err
		}
	}
	stream, err := s.lookUp(ctx)
	if err != nil {
		return false, later, err
	}
	if leaderOf(stream.CachedInfo()) != leaderOf(seen) { // a new one may not yet have stored all
		return false, later, errors.New("the stream's leader has changed")
	}
	return false, stream.CachedInfo().State, nil
}

// findNext asks the leader, where the client's GetMsg may ask any replica.
func (s Stream) findNext(ctx context.Context, from uint64, subject string) error {
	request, err := json.Marshal(map[string]any{"seq": from, "next_by_subj": subject})
	if err != nil {
		return err
	}
	msg, err := ask(ctx, s.JS.Conn(), func(ctx context.Context) (*nats.Msg, error) {
		return s.JS.Conn().RequestWithContext(ctx, apiPrefix(s.JS)+"STREAM.MSG.GET."+s.Name, request)
	})
	if err != nil {
		return err
	}
	var answer struct {
		Error *natsjs.APIError `json:"error"`
	}
	if err := json.Unmarshal(msg.Data, &answer); err != nil || answer.Error == nil {
		return err
	}
	return answer.Error
}

func leaderOf(info *natsjs.StreamInfo) string {
	if info.Cluster == nil {
		return ""
	}
	return info.Cluster.Leader
}
