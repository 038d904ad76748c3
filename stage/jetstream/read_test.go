package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/natstest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/jetstream"
	"github.com/clflow/clflow/stage/records"
)

func TestReadGivesABacklogInOrderInLargeChunksAndLeavesNoConsumer(t *testing.T) {
	f := newStreams(t)
	sent := numbers(40_000)
	f.Publish("in", sent...)
	j, chunks := f.job(), 0
	stage.ToFunc(jetstream.Read(j.Pipeline, f.all(), payload), func(_ context.Context, c *stage.Chunk, texts []string) error {
		if len(texts) > 0 && c.Partition() != "in" {
			t.Errorf("the partition is %q", c.Partition())
		}
		chunks++
		j.add(texts...)
		return nil
	})
	j.run().want(sent...)
	if chunks > 20 {
		t.Errorf("it took %d chunks", chunks)
	}
	if state := f.handle("in").CachedInfo().State; state.Consumers != 0 || state.Msgs != uint64(len(sent)) {
		t.Errorf("the stream is left with %d consumers and %d messages", state.Consumers, state.Msgs)
	}
}

func TestReadShowsDecodeTheMessageAndRejectsAtItsSequence(t *testing.T) {
	f := newStreams(t)
	f.Publish("in", "gone", "bad")
	_, err := f.JS.PublishMsg(f.ctx, &nats.Msg{Subject: "in", Header: nats.Header{"Colour": {"red"}}, Data: []byte("good")})
	must(t, err)
	must(t, f.handle("in").DeleteMsg(f.ctx, 1))
	errBad, j := errors.New("bad"), f.job()
	j.keep(jetstream.Read(j.Pipeline, f.all(), func(msg natsjs.Msg) (string, error) {
		meta, err := msg.Metadata()
		if err != nil || string(msg.Data()) == "bad" {
			return "", errors.Join(err, errBad)
		}
		return fmt.Sprint(msg.Subject(), meta.Sequence.Stream, msg.Headers().Get("Colour")), nil
	})).run().want("in3red")
	j.wantRejected(2)
	if e := j.rejected[0]; !errors.Is(e, errBad) || e.Partition != "in" || e.Record != "bad" {
		t.Errorf("rejected %+v", *e)
	}
}

func TestEachMessageEndsARecord(t *testing.T) {
	type row struct{ Name string }
	names := func(j *job, rows *stage.Stream[row]) {
		stage.ToFunc(rows, func(_ context.Context, _ *stage.Chunk, rows []row) error {
			for _, r := range rows {
				j.add(r.Name)
			}
			return nil
		})
	}
	for name, c := range map[string]struct {
		parse      func(*job, *stage.Stream[byte])
		sent, want []string
		rejected   []int64
	}{
		"JSON": {
			func(j *job, text *stage.Stream[byte]) { names(j, records.ParseJSON[row](text)) },
			[]string{
				`{"Name":"a"}`, `{"Name":"open`, `{"Name":"b"}`, `{"Name":`, "{\n\"Name\": \"c\"\n}\n{\"Name\":1}\n{\"Name\":\"d\"}\n", "",
				`[{"Name":"e"}, {"Name":"f"}]`, `{"Name":"g"}`, `[{"Name":"h"}]`, `nonsense`, `{"Name":"i"}`,
			},
			strings.Split("abcdefghi", ""),
			[]int64{3, 5, 6, 11},
		},
		"CSV": {
			func(j *job, text *stage.Stream[byte]) { names(j, records.ParseCSV[row](text)) },
			[]string{"n,name", "1,a", `2,"open`, `3,"b"`, "", "4,c\r\n5\n6,\"d\ne\"\n", "7,f"},
			[]string{"a", "b", "c", "d\ne", "f"},
			[]int64{4, 7},
		},
		"Lines": {
			func(j *job, text *stage.Stream[byte]) { j.keep(records.Lines(text, records.MaxRecord(10))) },
			[]string{"a", "b\nc\n", "", "d\nfar too long a line\ne", "f"},
			[]string{"a", "b", "c", "", "d", "e", "f"},
			[]int64{5},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStreams(t)
			f.Publish("in", "so that no line has its message's number")
			must(t, f.handle("in").Purge(f.ctx))
			f.Publish("in", c.sent...)
			j := f.job()
			c.parse(j, jetstream.ReadText(j.Pipeline, f.all()))
			j.run().want(c.want...)
			j.wantRejected(c.rejected...)
		})
	}
}

func TestReadTextTakesMessagesLargerThanARequestOrAChunk(t *testing.T) {
	t.Parallel()
	f := streamsOn(t, natstest.Configured(t, "max_payload: 8MB"))
	sent := []string{"a", strings.Repeat("b", 5<<20), "c", strings.Repeat("d", 3<<20), strings.Repeat("e", 3<<20), "f"}
	f.Publish("in", sent...)
	j := f.job()
	stage.ToFunc(jetstream.ReadText(j.Pipeline, f.all()), func(_ context.Context, _ *stage.Chunk, text []byte) error {
		j.add(string(text))
		return nil
	})
	wantSame(t, strings.Split(strings.Join(j.run().got, ""), "\n"), append(sent, ""))
}

func TestSubjectsGiveEachOfTheirMessagesOnce(t *testing.T) {
	f := newStreams(t)
	f.Stream(natsjs.StreamConfig{Name: "in", Subjects: []string{"a.*", "b.*", "c"}})
	for i, subject := range strings.Fields("a.x b.x a.y b.y a.x c") {
		f.Publish(subject, strconv.Itoa(i))
	}
	for subjects, want := range map[string]string{
		"a.x":       "0 4",
		"a.x c a.x": "0 4 5",
		"b.y a.y":   "2 3",
		"a.> a.x":   "0 2 4",
		"*.x":       "0 1 4",
		"*.x a.* c": "0 1 2 4 5",
		">":         "0 1 2 3 4 5",
		"b.z":       "",
	} {
		if got := strings.Join(f.reading(f.all(strings.Fields(subjects)...)).run().got, " "); got != want {
			t.Errorf("%s gives %q; want %q", subjects, got, want)
		}
	}
}

func TestUntilEndPassesOverDeletedMessages(t *testing.T) {
	f := newStreams(t)
	f.reading(f.all()).run().want()
	f.Publish("in", numbers(8)...)
	for _, sequence := range []uint64{1, 4, 5, 8} {
		must(t, f.handle("in").DeleteMsg(f.ctx, sequence))
	}
	f.reading(f.all()).run().want("1", "2", "5", "6")
	must(t, f.handle("in").Purge(f.ctx))
	f.reading(f.all()).run().want()
}

// held is a run that reads 1 MB messages, and whose first call of decode waits for release. So most are not yet fetched.
func (f *fixture) held(from jetstream.Stream, opts ...stage.Option) (_ *job, release func()) {
	f.t.Helper()
	for _, n := range numbers(16) {
		f.Publish("in", n+strings.Repeat(" ", 1_000_000))
	}
	j, released := f.job(opts...), make(chan struct{})
	var isHeld atomic.Bool
	j.keep(jetstream.Read(j.Pipeline, from, func(msg natsjs.Msg) (string, error) {
		isHeld.Store(true)
		select {
		case <-released:
		case <-f.ctx.Done():
		}
		return strings.TrimSpace(string(msg.Data())), nil
	}))
	return j.start().until("it reads", isHeld.Load), func() { close(released) }
}

func TestUntilEndIsTakenAtEachStart(t *testing.T) {
	f := newStreams(t)
	saving := f.saving()
	j, release := f.held(f.all(), saving)
	f.Publish("in", "late")
	must(t, f.handle("in").DeleteMsg(f.ctx, 16))
	release()
	must(t, j.wait())
	j.want(numbers(15)...)
	f.reading(f.all(), saving).run().want("late")
	f.reading(f.all(), saving).run().want()
}

func TestReadFailsIfItIsOvertaken(t *testing.T) {
	for name, overtake := range map[string]func(*fixture){
		"purge":      func(f *fixture) { must(f.t, f.handle("in").Purge(f.ctx)) },
		"part purge": func(f *fixture) { must(f.t, f.handle("in").Purge(f.ctx, natsjs.WithPurgeKeep(2))) },
		"MaxMsgs":    func(f *fixture) { f.Stream(natsjs.StreamConfig{Name: "in", MaxMsgs: 2}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newStreams(t)
			j, release := f.held(f.live())
			overtake(f)
			release()
			j.wantFailure("removed unread messages")
			j.want(numbers(len(j.got))...)
		})
	}
}

func TestReadResumesUnlessTheStreamHasChanged(t *testing.T) {
	purge := func(keep uint64) func(*fixture) {
		return func(f *fixture) { must(f.t, f.handle("in").Purge(f.ctx, natsjs.WithPurgeKeep(keep))) }
	}
	for name, c := range map[string]struct {
		change  func(*fixture)
		failure string
	}{
		"read ones are purged": {purge(2), ""},
		"last read is deleted": {func(f *fixture) { must(f.t, f.handle("in").DeleteMsg(f.ctx, 3)) }, ""},
		"update and restart": {func(f *fixture) {
			f.Stream(natsjs.StreamConfig{Name: "in", MaxMsgs: 100, AllowDirect: true})
			f.Stop()
			f.Resume()
		}, ""},
		"unread is purged":    {purge(1), "begins at message 5, after 4"},
		"made again, shorter": {func(f *fixture) { f.remake("in", "x") }, "ends at message 1, and had reached 3"},
		"made again, longer":  {func(f *fixture) { f.remake("in", numbers(9)...) }, "made again"},
		"made again, with a gap": {func(f *fixture) {
			f.remake("in", numbers(9)...)
			must(f.t, f.handle("in").DeleteMsg(f.ctx, 3))
		}, "made again"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStreams(t)
			saving := f.saving()
			f.Publish("in", "a", "b", "c")
			f.reading(f.all(), saving).run().want("a", "b", "c")
			f.Publish("in", "d", "e")
			c.change(f)
			j := f.reading(f.all(), saving)
			if c.failure == "" {
				j.run().want("d", "e")
				return
			}
			j.start().wantFailure(c.failure)
			j.want()
		})
	}
}

func TestReadFailsIfItsStreamIsMadeAgainUnderIt(t *testing.T) {
	f := newStreams(t)
	j, release := f.held(f.live())
	f.remake("in", slices.Repeat([]string{"new"}, 30)...)
	release()
	j.wantFailure("made again")
	j.want(numbers(len(j.got))...)
}

func TestThePositionPassesOverOtherSubjects(t *testing.T) {
	for _, subjects := range [][]string{{"a"}, {"a", "b"}} {
		t.Run(fmt.Sprint(subjects), func(t *testing.T) {
			f := newStreams(t)
			f.Stream(natsjs.StreamConfig{Name: "in", Subjects: []string{"a", "b", "other"}})
			f.Publish("a", "first")
			saving := f.saving()
			j := f.reading(f.live(subjects...), saving)
			var saved atomic.Int64
			j.AfterSinks(func(context.Context, *stage.Chunk, error) error { saved.Add(1); return nil })
			j.start().until("the beginning and the message are saved", func() bool { return saved.Load() == 2 })
			f.Publish("other", "one")
			j.until("the position has moved", func() bool { return saved.Load() == 3 }).stop()

			must(t, f.handle("in").Purge(f.ctx))
			f.Publish("a", "second")
			f.reading(f.all(subjects...), saving).run().want("second")
		})
	}
}

func TestReadGoesOnWhenItsConsumerOrItsServerIsLost(t *testing.T) {
	f := newStreams(t)
	j, release := f.held(f.live())
	stream := f.handle("in")
	for name := range stream.ConsumerNames(f.ctx).Name() {
		must(t, stream.DeleteConsumer(f.ctx, name))
	}
	release()
	j.untilRead(16)
	f.Stop()
	f.Resume()
	f.Publish("in", "16")
	j.untilRead(17).stop().want(numbers(17)...)
}

func TestReadAsksAgainForMessagesThatWentAstray(t *testing.T) {
	for name, astray := range map[string]int{"one": 1, "all the rest": 8} {
		t.Run(name, func(t *testing.T) {
			f := newStreams(t)
			j, release := f.held(f.all())
			stream := f.handle("in")
			for name := range stream.ConsumerNames(f.ctx).Name() {
				consumer, err := stream.Consumer(f.ctx, name)
				must(t, err)
				f.Until("it has fetched ahead", func() bool { return f.Info(consumer).Delivered.Stream == 8 })
				fetched, err := consumer.Fetch(astray, natsjs.FetchContext(f.ctx))
				must(t, err)
				for range astray {
					receive(f, fetched.Messages())
				}
			}
			release()
			must(t, j.wait())
			j.want(numbers(16)...)
		})
	}
}

func TestReadKeepsToTheLimitsOnConsumers(t *testing.T) {
	t.Parallel()
	f := streamsOn(t, natstest.Configured(t, "jetstream: {limits: {max_request_batch: 7}}"))
	f.Stream(natsjs.StreamConfig{Name: "in", ConsumerLimits: natsjs.StreamConsumerLimits{InactiveThreshold: 30 * time.Second}})
	f.Publish("in", numbers(30)...)
	f.reading(f.all()).run().want(numbers(30)...)
}

// A logLines takes the place of the default logger's output.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestReadWarnsOfAServerThatIsAwayAtTheStartAndWaits(t *testing.T) {
	f, lines := streamsOn(t, natstest.New(t)), make(logLines, 100)
	defer log.SetOutput(log.Writer())
	log.SetOutput(lines)
	f.Publish("in", "a")
	f.Stop()
	j := f.reading(f.all()).start()
	if line := receive(f, lines); !strings.Contains(line, "WARN jetstream: reading stream in") {
		t.Errorf("logged %q", line)
	}
	f.Resume()
	must(t, j.wait())
	j.want("a")
}

func TestReadEndsWhileTheServerIsAway(t *testing.T) {
	for _, when := range []string{"at the start", "later"} {
		t.Run(when, func(t *testing.T) {
			f := newStreams(t)
			f.Publish("in", "a")
			if when == "at the start" {
				f.Kill()
			}
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			stopped, cancelled, closed := f.reading(f.live()).start(), f.reading(f.live()).startWith(ctx), f.reading(f.live()).start()
			if when == "later" {
				stopped.untilRead(1)
				cancelled.untilRead(1)
				closed.untilRead(1)
				f.Kill()
			}
			stopped.stop()
			cancel()
			cancelled.wantError(context.Canceled)
			f.JS.Conn().Close()
			closed.wantError(nats.ErrConnectionClosed)
		})
	}
}

func TestAMissingStreamIsAnError(t *testing.T) {
	f := newStreams(t)
	f.Publish("in", "a")
	running := f.reading(f.live()).start().untilRead(1)
	must(t, f.JS.DeleteStream(f.ctx, "out"))
	writing := f.job()
	jetstream.Write(stage.FromChan(writing.Pipeline, make(chan []string), 1), f.out(), plain)
	must(t, f.JS.DeleteStream(f.ctx, "in"))
	for _, j := range []*job{running, writing.start(), f.reading(f.all()).start()} {
		j.wantError(natsjs.ErrStreamNotFound)
	}
}

func TestMistakesInAStreamAreRefused(t *testing.T) {
	f := newStreams(t)
	f.Stream(natsjs.StreamConfig{Name: "queue", Retention: natsjs.WorkQueuePolicy})
	f.Stream(natsjs.StreamConfig{Name: "mute", NoAck: true})
	refused := func(part string, declare func(p *stage.Pipeline), opts ...stage.Option) {
		t.Helper()
		j := f.job(opts...)
		declare(j.Pipeline)
		if err := j.start().wait(); !errors.Is(err, clmem.ErrInvalid) || !strings.Contains(err.Error(), part) {
			t.Errorf("Run returned %v; want ErrInvalid with %q", err, part)
		}
	}
	copyTo := func(from, to jetstream.Stream) func(*stage.Pipeline) {
		return func(p *stage.Pipeline) { jetstream.Write(jetstream.Read(p, from, payload), to, plain) }
	}
	for part, bad := range map[string]jetstream.Stream{
		"is nil":          {Name: "in"},
		"no Name":         {JS: f.JS},
		"a stream's name": {JS: f.JS, Name: "in.>"},
		`"a..b" is no`:    f.all("a..b"),
		`"a.>.b" is no`:   f.all("a.>.b"),
		`"" is no`:        f.all(""),
		"nothing of in.*": f.all("in", "in.*"),
		"LimitsPolicy":    {JS: f.JS, Name: "queue"},
	} {
		refused(part, copyTo(bad, f.out()))
		refused(part, copyTo(f.all(), bad))
	}
	refused("NoAck", copyTo(f.all(), jetstream.Stream{JS: f.JS, Name: "mute"}))
	refused("decode is nil", func(p *stage.Pipeline) { jetstream.Write(jetstream.Read[string](p, f.all(), nil), f.out(), plain) })
	refused("encode is nil", func(p *stage.Pipeline) { jetstream.Write(jetstream.Read(p, f.all(), payload), f.out(), nil) })
	refused("two of jetstream.Write to out", func(p *stage.Pipeline) {
		texts := jetstream.Read(p, f.all(), payload)
		jetstream.Write(texts, f.out(), plain)
		jetstream.Write(texts, f.out(), plain)
	}, f.saving())
	refused("cannot resume", func(p *stage.Pipeline) {
		consumer := f.Consumer("in", natsjs.ConsumerConfig{Durable: "workers", AckWait: time.Minute})
		source, err := jetstream.FromConsumer(f.ctx, p, f.JS, consumer, 100)
		must(t, err)
		stage.ToFunc(source.Data, func(context.Context, *stage.Chunk, []byte) error { return nil })
	}, f.saving())

	saving := f.saving()
	f.copying(f.all(), saving).run()
	refused("is of stream in", copyTo(jetstream.Stream{JS: f.JS, Name: "mute"}, f.out()), saving)

	f.Stream(natsjs.StreamConfig{Name: "wide", Subjects: []string{"_INBOX.>"}})
	refused("the server's answers", copyTo(jetstream.Stream{JS: f.JS, Name: "wide"}, f.out()))
}
