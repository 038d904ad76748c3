package jetstream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	// The most that a cursor asks for at once.
	cursorMessages = 1 << 14
	cursorBytes    = 4 << 20

	// A request stays open for shortWait at first, and twice as long after each that brought nothing.
	shortWait = 100 * time.Millisecond
	longWait  = time.Second

	cursorLife = time.Minute            // of a consumer that is not asked, as when its process has died
	deleteWait = 500 * time.Millisecond // before a consumer is left to expire
)

var errMissed = errors.New("messages were lost on their way")

// A cursor reads a stream in order, through an ephemeral consumer. After any error it is of no more use.
//
// The client's ordered consumer will not do: it makes itself anew unseen, and then skips what the stream has removed.
type cursor struct {
	of         Stream
	name       string
	consumer   natsjs.Consumer
	reconnects uint64 // of the connection, when it began
	inbox      *nats.Subscription
	answers    chan *nats.Msg
	timer      *time.Timer

	count, bytes int           // of a request
	wait         time.Duration // of the next request, if there is no backlog
	requests     int
	reply        string // of the open request, or ""

	received uint64
	pending  uint64
}

// openCursor fills in the rest of config. It starts at the oldest message unless that has an OptStartSeq.
func (s Stream) openCursor(ctx context.Context, config natsjs.ConsumerConfig, limits natsjs.StreamConsumerLimits) (*cursor, error) {
	conn := s.JS.Conn()
	c := &cursor{of: s, name: uuid.NewString()[:8], reconnects: conn.Stats().Reconnects, bytes: cursorBytes, wait: shortWait}
	c.timer = time.NewTimer(shortWait)
	config.Name, config.Description = c.name, "clflow"
	config.AckPolicy, config.Replicas, config.MemoryStorage = natsjs.AckNonePolicy, 1, true
	config.InactiveThreshold = within(cursorLife, limits.InactiveThreshold)
	if config.OptStartSeq > 0 {
		config.DeliverPolicy = natsjs.DeliverByStartSequencePolicy
	}
	consumer, err := ask(ctx, conn, func(ctx context.Context) (natsjs.Consumer, error) {
		return s.JS.CreateOrUpdateConsumer(ctx, s.Name, config)
	})
	if err == nil {
		info := consumer.CachedInfo()
		c.consumer = consumer
		c.count, c.pending = within(cursorMessages, info.Config.MaxRequestBatch), info.NumPending
		c.answers = make(chan *nats.Msg, c.count+2) // with the status of this request and of the last
		c.inbox, err = conn.ChanSubscribe(conn.NewInbox()+".*", c.answers)
	}
	if err != nil {
		c.close(ctx) // the server may have made it all the same
		return nil, err
	}
	return c, nil
}

// close ignores errors, since the consumer expires anyway.
func (c *cursor) close(ctx context.Context) {
	if c.inbox != nil {
		_ = c.inbox.Unsubscribe()
	}
	if c.of.JS.Conn().IsConnected() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteWait)
		defer cancel()
		_ = c.of.JS.DeleteConsumer(ctx, c.of.Name, c.name)
	}
}

// intact says why requests or their answers may have been lost. Any goroutine may call it.
func (c *cursor) intact() error {
	conn := c.of.JS.Conn()
	if conn.Stats().Reconnects != c.reconnects {
		return nats.ErrDisconnected
	}
	return connected(conn)
}

// request asks for messages. With both no_wait and expires, the server waits for the first, and ends the request when it has no more.
func (c *cursor) request() error {
	if err := c.intact(); err != nil {
		return err
	}
	wait := c.wait
	if c.pending > 0 {
		wait = longWait
	}
	c.requests++
	c.reply = strings.TrimSuffix(c.inbox.Subject, "*") + strconv.Itoa(c.requests)
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d,"no_wait":true}`, c.count, c.bytes, wait.Nanoseconds())
	return c.of.JS.Conn().PublishRequest(pullSubject(c.of.JS, c.of.Name, c.name), c.reply, request)
}

// read appends the answers to one request, which may be none. It reports whether the consumer has just now had no more.
// If there are more, it asks for them before it returns.
func (c *cursor) read(ctx context.Context, got []delivery) (_ []delivery, isDrained bool, err error) {
	isFresh := c.reply == ""
	if isFresh {
		if err := c.request(); err != nil {
			return nil, false, err
		}
	}
	before := c.received
	got, ranOut, err := c.collect(ctx, got)
	if err != nil {
		return nil, false, err
	}
	c.reply = ""
	switch {
	case c.received == before:
		c.wait, c.pending = min(2*c.wait, longWait), 0
	case c.pending > 0:
		c.wait = shortWait
		return got, false, c.request()
	default:
		c.wait = shortWait
	}
	return got, isFresh && ranOut, nil
}

// collect reports whether the request ended for want of messages.
func (c *cursor) collect(ctx context.Context, got []delivery) (_ []delivery, ranOut bool, _ error) {
	for due, room := c.count, c.bytes; due > 0 && room > 0; {
		answer, err := c.await(ctx)
		if answer == nil {
			return got, false, err
		}
		if answer.Reply == "" {
			if answer.Subject != c.reply {
				continue
			}
			ranOut, err := c.ending(answer, due == c.count)
			return got, ranOut, err
		}
		r, err := receiptOf(answer)
		if err != nil {
			return nil, false, err
		}
		if r.number != c.received+1 {
			return nil, false, errMissed
		}
		c.received, c.pending = r.number, r.pending
		got = append(got, delivery{message{answer}, r.mark})
		due, room = due-1, room-answer.Size()
	}
	return got, false, nil
}

// await returns the next answer, or none if the request must have ended: nats-server 2.9.10
// does not announce the end of one that expires just as a message comes.
func (c *cursor) await(ctx context.Context) (*nats.Msg, error) {
	select {
	case answer := <-c.answers: // far cheaper than the choice below
		return answer, nil
	default:
	}
	for range (longWait + lateWait) / shortWait {
		c.timer.Reset(shortWait)
		select {
		case answer := <-c.answers:
			return answer, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.timer.C:
		}
		if err := c.intact(); err != nil {
			return nil, err
		}
	}
	_, err := ask(ctx, c.of.JS.Conn(), c.consumer.Info) // nothing answers for one that is gone
	return nil, err
}

// ending reads the status that ends a request.
func (c *cursor) ending(status *nats.Msg, isEmpty bool) (ranOut bool, _ error) {
	code, text := status.Header.Get("Status"), status.Header.Get("Description")
	switch {
	case code == "404" || code == "408":
		return true, nil
	case code == "503":
		return false, nats.ErrNoResponders
	case !strings.Contains(text, "Exceeds MaxBytes"):
		return false, fmt.Errorf("the server ended a request with %s %s", code, text)
	case isEmpty:
		c.bytes *= 2
	}
	return false, nil
}
