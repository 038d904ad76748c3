package jetstream

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// lateWait is how long a request's next message may take, once the request has expired.
const lateWait = time.Second

// pull asks for up to count messages of up to size bytes together. The channel closes after the last.
//
// It reads the answers itself, because the client's Fetch stops at the status that ends a request.
// From nats-server 2.11.2 on, a replicated consumer sends that status ahead of the messages, which
// would reach nobody and sit out their acknowledgement wait.
func (s *Source) pull(count, size int, expiry time.Duration) (<-chan natsjs.Msg, error) {
	if s.pullSubject == "" {
		fetched, err := s.consumer.Fetch(count, natsjs.FetchMaxBytes(size), natsjs.FetchMaxWait(expiry))
		if err != nil {
			return nil, err
		}
		return fetched.Messages(), nil
	}

	conn := s.js.Conn()
	answers := make(chan *nats.Msg, count+1) // the client drops what finds no room
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), answers)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, count, size, expiry.Nanoseconds())
	if err := conn.PublishRequest(s.pullSubject, inbox.Subject, request); err != nil {
		_ = inbox.Unsubscribe()
		return nil, err
	}
	messages := make(chan natsjs.Msg, count)
	go func() {
		collect(messages, answers, size, expiry+lateWait)
		_ = inbox.Unsubscribe()
		close(messages)
	}()
	return messages, nil
}

// collect passes on the answers to a request for cap(messages) messages, until all that the server
// has sent are there, or nothing comes for the length of patience.
func collect(messages chan<- natsjs.Msg, answers <-chan *nats.Msg, size int, patience time.Duration) {
	silence := time.NewTimer(patience)
	defer silence.Stop()
	for due := cap(messages); due > 0 && size > 0; silence.Reset(patience) {
		select {
		case answer := <-answers:
			if answer.Reply != "" {
				messages <- message{answer}
				due, size = due-1, size-answer.Size()
			} else if unsent, err := strconv.Atoi(answer.Header.Get("Nats-Pending-Messages")); err == nil {
				due -= unsent
			} else {
				return // a status without a count, such as a change of leader
			}
		case <-silence.C:
			return
		}
	}
}

// findPullSubject leaves s.pullSubject empty if the consumer came from another connection or domain
// than s.js. Only the client knows the way to that one.
func (s *Source) findPullSubject(ctx context.Context) {
	same, err := s.js.Consumer(ctx, s.info.Stream, s.info.Name)
	if err != nil || !same.CachedInfo().Created.Equal(s.info.Created) {
		if s.info.Cluster != nil && len(s.info.Cluster.Replicas) > 0 {
			s.report(fmt.Errorf("jetstream: consumer %s is replicated, and was not found through the JetStream given with it, "+
				"so it is very slow on nats-server 2.11.2 and later", s.info.Name))
		}
		return
	}
	s.pullSubject = pullSubject(s.js, s.info.Stream, s.info.Name)
}

func pullSubject(js natsjs.JetStream, stream, consumer string) string {
	return apiPrefix(js) + "CONSUMER.MSG.NEXT." + stream + "." + consumer
}

func apiPrefix(js natsjs.JetStream) string {
	switch opts := js.Options(); {
	case opts.Domain != "":
		return "$JS." + opts.Domain + ".API."
	case opts.APIPrefix != "":
		return strings.TrimSuffix(opts.APIPrefix, ".") + "."
	}
	return natsjs.DefaultAPIPrefix
}
