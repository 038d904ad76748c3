package jetstream_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/disk"
)

var (
	errCrash = errors.New("crash")
	// commits has, by folder, what stands in for the renames that commit its saves.
	commits sync.Map
)

type commit func(rename func() error) error

func interceptSaves(c disk.Call, do func([]byte) error) error {
	hook, _ := commits.Load(filepath.Dir(c.Name))
	if hook, ok := hook.(commit); ok && c.Verb == "rename" {
		return hook(func() error { return do(nil) })
	}
	return do(c.Data)
}

// A copier copies "in" to "out" in runs that each have one delivery, at their end, and a save on either side of it.
type copier struct {
	*fixture
	folder string
}

// newCopier has delivered 0 and 1, and has 2 to 9 to come. Its output forgets IDs before any run can resume.
func newCopier(t *testing.T) copier {
	t.Helper()
	c := copier{newStreams(t), t.TempDir()}
	c.limit(natsjs.StreamConfig{})
	c.Publish("in", "0", "1")
	c.next().run()
	c.Publish("in", numbers(10)[2:]...)
	return c
}

const shortWindow = 100 * time.Millisecond

func (c copier) limit(config natsjs.StreamConfig) {
	c.t.Helper()
	config.Name, config.Duplicates = "out", shortWindow
	c.Stream(config)
}

func (c copier) next() *job { return c.copying(c.all(), stage.Checkpoint(c.folder, time.Hour)) }

func (c copier) crashAt(hook commit) {
	c.t.Helper()
	commits.Store(c.folder, hook)
	defer commits.Delete(c.folder)
	c.next().start().wantError(errCrash)
}

func (c copier) crashBeforeDelivery() {
	c.t.Helper()
	c.crashAt(func(rename func() error) error { return errors.Join(rename(), errCrash) })
}

// crashInDelivery leaves the output with 5 messages.
func (c copier) crashInDelivery() {
	c.t.Helper()
	c.limit(natsjs.StreamConfig{MaxMsgs: 5, Discard: natsjs.DiscardNew})
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	j := c.next().startWith(ctx).untilWritten(5)
	cancel()
	j.wantError(context.Canceled)
	c.outlastWindow()
	c.limit(natsjs.StreamConfig{})
}

func (c copier) crashAfterDelivery() {
	c.t.Helper()
	saves := 0
	c.crashAt(func(rename func() error) error {
		saves++
		if saves > 1 {
			return errCrash
		}
		return rename()
	})
	c.outlastWindow()
}

// outlastWindow lets the stream forget the IDs of its messages.
func (c copier) outlastWindow() {
	c.t.Helper()
	last := c.handle("out").CachedInfo().State.LastTime
	c.Until("the duplicate window has passed", func() bool { return time.Since(last) > 3*shortWindow })
}

// intrude stores another's message, with the label of another sink.
func (f *fixture) intrude() {
	f.t.Helper()
	header := nats.Header{"Clflow-Result": {"another.3"}}
	_, err := f.JS.PublishMsg(f.ctx, &nats.Msg{Subject: "out", Header: header, Data: []byte("foreign")})
	must(f.t, err)
}

var crashes = map[string]struct {
	crash  func(copier)
	stored int
}{
	"before delivery": {copier.crashBeforeDelivery, 2},
	"in delivery":     {copier.crashInDelivery, 5},
	"after delivery":  {copier.crashAfterDelivery, 10},
}

func TestACrashLosesAndRepeatsNothing(t *testing.T) {
	for name, at := range crashes {
		t.Run(name, func(t *testing.T) {
			c := newCopier(t)
			at.crash(c)
			c.wantStored(numbers(at.stored)...)
			c.Publish("in", "10")
			c.next().run()
			c.wantStored(numbers(11)...)
			if consumers := c.handle("out").CachedInfo().State.Consumers; consumers > 0 {
				t.Errorf("%d consumers are left", consumers)
			}
		})
		t.Run(name+", then another writes", func(t *testing.T) {
			c := newCopier(t)
			at.crash(c)
			c.intrude()
			c.next().run()
			c.wantStored(slices.Insert(numbers(10), at.stored, "foreign")...)
		})
		t.Run(name+", then limits remove some", func(t *testing.T) {
			c := newCopier(t)
			at.crash(c)
			c.limit(natsjs.StreamConfig{MaxMsgs: 1})
			c.limit(natsjs.StreamConfig{})
			c.next().run()
			c.wantStored(numbers(10)[at.stored-1:]...)
		})
	}
}

func TestResultsThatALimitForEachSubjectHasRemovedAreNotRepeated(t *testing.T) {
	c := copier{newStreams(t), t.TempDir()}
	c.limit(natsjs.StreamConfig{Subjects: []string{"out", "old.*"}, MaxMsgsPerSubject: 1})
	c.Publish("old.one", "old")
	c.Publish("in", numbers(5)...)
	c.crashAfterDelivery()
	c.next().run()
	if last := c.handle("out").CachedInfo().State.LastSeq; last != 6 {
		t.Errorf("the stream has had %d messages; want 6", last)
	}
}

func TestWriteFailsRatherThanTakeAnothersMessagesForItsOwn(t *testing.T) {
	for name, other := range map[string]struct{ wrote, left uint64 }{"one is left": {3, 1}, "there were too many": {9, 0}} {
		t.Run(name, func(t *testing.T) {
			c := newCopier(t)
			c.crashBeforeDelivery()
			for range other.wrote {
				c.intrude()
			}
			must(t, c.handle("out").Purge(c.ctx, natsjs.WithPurgeKeep(other.left)))
			c.next().start().wantFailure("cannot be told")
		})
	}
}

func TestWhatOthersWroteBeforeARunIsNotTakenForItsResults(t *testing.T) {
	c := newCopier(t)
	c.intrude()
	c.crashBeforeDelivery()
	must(t, c.handle("out").Purge(c.ctx))
	c.next().run()
	c.wantStored(numbers(10)[2:]...)
}

func TestAnotherWriterBetweenDeliveriesFailsTheRunButNotTheNext(t *testing.T) {
	for _, cure := range []string{"none", "delete", "purge"} {
		t.Run(cure, func(t *testing.T) {
			f := newStreams(t)
			saving := f.saving()
			f.intrude()
			f.Publish("in", "a")
			j := f.copying(f.live(), saving).start().untilWritten(2)
			f.intrude()
			f.Publish("in", "b", "c")
			j.wantFailure("must have no other writer")
			want := []string{"foreign", "a", "foreign", "b", "c"}
			switch cure {
			case "purge":
				must(t, f.handle("out").Purge(f.ctx))
				want = want[3:]
			case "delete":
				must(t, f.handle("out").DeleteMsg(f.ctx, 3))
				want = slices.Delete(want, 2, 3)
			}
			f.copying(f.all(), saving).run()
			f.wantStored(want...)
		})
	}
}

func TestAnotherWriterAmidADeliveryLosesNoResult(t *testing.T) {
	f := newStreams(t)
	sent, folder := numbers(5000), t.TempDir()
	f.Publish("in", sent...)
	// It answers some results at once, so its messages land within a window, ahead of results that may then find their place.
	intruder, err := nats.Connect(f.URL())
	must(t, err)
	defer intruder.Close()
	triggers := []string{"10", "1500", "3000"}
	_, err = intruder.Subscribe("out", func(msg *nats.Msg) {
		if i := slices.Index(triggers, string(msg.Data)); i >= 0 {
			triggers = slices.Delete(triggers, i, i+1)
			_ = intruder.Publish("out", []byte("foreign"))
		}
	})
	must(t, errors.Join(err, intruder.Flush()))
	for failures := 0; ; failures++ {
		err := f.copying(f.all(), stage.Checkpoint(folder, time.Hour)).start().wait()
		if err == nil {
			break
		}
		if failures == 3 || !strings.Contains(err.Error(), "must have no other writer") {
			t.Fatalf("after %d failures: %v", failures, err)
		}
	}
	f.Until("the intruder is done", func() bool { return f.Count("out") >= len(sent)+3 })
	want := slices.Concat(sent, slices.Repeat([]string{"foreign"}, 3))
	wantSame(t, slices.Sorted(slices.Values(f.stored())), slices.Sorted(slices.Values(want)))
}

func TestOnlyTheResultWhosePlaceWasTakenIsSentAgain(t *testing.T) {
	c := newCopier(t)
	c.crashInDelivery()
	// As if another's message had come just before result 5, which failed, while 6 found the sequence that it expected.
	c.intrude()
	label := c.Messages("out")[0].Header.Get("Clflow-Result")
	header := nats.Header{"Clflow-Result": {strings.TrimSuffix(label, "1") + "7"}}
	_, err := c.JS.PublishMsg(c.ctx, &nats.Msg{Subject: "out", Header: header, Data: []byte("6")})
	must(t, err)
	c.next().run()
	c.wantStored("0", "1", "2", "3", "4", "foreign", "6", "5", "7", "8", "9")
}

func TestWriteDoesNotResumeOnAnotherStream(t *testing.T) {
	for failure, payloads := range map[string][]string{"ends at message 1": {"x"}, "made again": {"x", "y"}} {
		for _, owes := range []bool{false, true} {
			t.Run(fmt.Sprint(failure, ", owing ", owes), func(t *testing.T) {
				c := newCopier(t)
				if owes {
					c.crashBeforeDelivery()
				}
				c.remake("out", payloads...)
				c.next().start().wantFailure(failure)
				c.wantStored(payloads...)
			})
		}
	}
}
