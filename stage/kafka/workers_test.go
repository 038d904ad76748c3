package kafka_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/kafkatest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/kafka"
)

// workerVariable makes the test binary a worker, and has its task as JSON.
const workerVariable = "CLFLOW_KAFKA_TEST_WORKER"

// A task is to copy one topic to another, until standard input ends.
type task struct {
	Addr, In, Out, Group string
	Partitions           []int32
	Folder               string        // of its checkpoint, if any
	Session              time.Duration // with a Group
	// It hangs at the first message that starts with StallAt, and then makes the file Stalled.
	StallAt, Stalled string
}

func work() int {
	var k task
	err := json.Unmarshal([]byte(os.Getenv(workerVariable)), &k)
	if err == nil {
		err = k.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "worker:", err)
		return 1
	}
	return 0
}

func (k task) run() error {
	dev, err := clmem.Open()
	if err != nil {
		return err
	}
	defer dev.Close()
	var opts []stage.Option
	in := kafka.Topic{Name: k.In, Client: kafkatest.Client(k.Addr), Group: k.Group, Partitions: k.Partitions}
	if k.Folder != "" {
		opts = append(opts, stage.Checkpoint(k.Folder, time.Millisecond))
	} else {
		in = with(brisk(in), kgo.SessionTimeout(k.Session))
	}
	p := stage.New(dev, opts...)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	kafka.Write(kafka.Read(p, in, valueOf), kafka.Topic{Name: k.Out, Client: in.Client}, func(value string) (*kgo.Record, error) {
		if k.StallAt != "" && strings.HasPrefix(value, k.StallAt) && os.WriteFile(k.Stalled, nil, 0o600) == nil {
			<-ctx.Done()
		}
		return messageOf(value)
	})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the parent, too
		p.Stop()
		time.AfterFunc(30*time.Second, cancel)
	}()
	_, err = p.Run(ctx)
	return err
}

type worker struct {
	*exec.Cmd
	t     testing.TB
	stdin io.Closer
}

func (f *fixture) spawn(k task) worker {
	f.t.Helper()
	program, err := os.Executable()
	must(f.t, err)
	text, err := json.Marshal(k)
	must(f.t, err)
	w := worker{Cmd: exec.Command(program), t: f.t}
	w.Env, w.Stderr = append(os.Environ(), workerVariable+"="+string(text)), os.Stderr
	w.stdin, err = w.StdinPipe()
	must(f.t, err)
	must(f.t, w.Start())
	f.t.Cleanup(w.kill)
	return w
}

func (w worker) kill() {
	_ = w.Process.Kill() // it may have ended
	_ = w.Wait()
}

func (w worker) stop() {
	w.t.Helper()
	must(w.t, w.stdin.Close())
	must(w.t, w.Wait())
}

// wave produces to each of six partitions, and returns the values.
func (f *fixture) wave(topic, prefix string) (all []string) {
	for partition := range 6 {
		values := series(fmt.Sprint(prefix, "-", partition, "-"), 200)
		f.Produce(topic, partition, values...)
		all = append(all, values...)
	}
	return all
}

func TestAGroupMissesNothingWhenAWorkerIsKilled(t *testing.T) {
	f := newFixture(t)
	k := task{Addr: f.Addr, In: f.Topic("in", 6), Out: f.Topic("out", 2), Group: f.Name("workers"), Session: 2 * time.Second}
	if os.Getenv("CLFLOW_KAFKA") != "" {
		k.Session = 6 * time.Second // the least that Kafka allows by default
	}
	doomed := k
	doomed.StallAt, doomed.Stalled = "b", filepath.Join(t.TempDir(), "stalled")
	victim, others := f.spawn(doomed), []worker{f.spawn(k), f.spawn(k)}
	all := f.wave(k.In, "a")
	f.Until("all three have partitions", func() bool { return f.members(k.Group) == 3 })
	all = append(all, f.wave(k.In, "b")...)
	f.Until("the victim has messages in hand", func() bool {
		_, err := os.Stat(doomed.Stalled)
		return err == nil
	})
	victim.kill()
	all = append(all, f.wave(k.In, "c")...)
	f.Until("every message has arrived", func() bool { return len(distinct(f.Values(k.Out))) == len(all) })
	for _, w := range others {
		w.stop()
	}
	wantSame(t, distinct(f.Values(k.Out)), all)
}

func TestWorkersWithCheckpointsDeliverOnceThoughOneIsKilled(t *testing.T) {
	f := newFixture(t)
	in, out := f.Topic("in", 6), f.Topic("out", 2)
	tasks, workers := make([]task, 3), make([]worker, 3)
	for i := range int32(3) {
		tasks[i] = task{Addr: f.Addr, In: in, Out: out, Group: f.Name("lag"), Partitions: []int32{i, i + 3}, Folder: t.TempDir()}
		workers[i] = f.spawn(tasks[i])
	}
	var all []string
	for round := range 6 {
		all = append(all, f.wave(in, fmt.Sprint(round, "a"))...)
		f.Until("every message has arrived", func() bool { return len(f.Values(out)) >= len(all) })
		// The victim has the wave's first partition, and is somewhere in the midst of that when the last is produced.
		all = append(all, f.wave(in, fmt.Sprint(round, "b"))...)
		workers[0].kill()
		workers[0] = f.spawn(tasks[0])
	}
	f.Until("every message has arrived", func() bool { return len(f.Values(out)) >= len(all) })
	for _, w := range workers {
		w.stop()
	}
	wantSame(t, sorted(f.Values(out)), all)
}
