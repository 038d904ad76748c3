package stage_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func dial(t *testing.T, l net.Listener, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	must(t, err)
	return conn
}

// partitions is what a sink has got from each.
type partitions struct {
	mu   sync.Mutex
	text map[string]string
}

func byPartition(in *stage.Stream[byte]) *partitions {
	got := &partitions{text: map[string]string{}}
	stage.ToFunc(in, func(_ context.Context, c *stage.Chunk, data []byte) error {
		got.mu.Lock()
		defer got.mu.Unlock()
		got.text[c.Partition()] += string(data)
		if data[len(data)-1] != '\n' {
			return fmt.Errorf("a chunk ends within a record: %q", data)
		}
		return nil
	})
	return got
}

func (got *partitions) await(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%.40q", want), func() bool {
		got.mu.Lock()
		defer got.mu.Unlock()
		return got.text[conn.LocalAddr().String()] == want
	})
}

// lackingDescriptors fails its first Accepts.
type lackingDescriptors struct {
	net.Listener
	failures int
}

func (l *lackingDescriptors) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

func TestEachConnectionIsAPartition(t *testing.T) {
	l := listen(t)
	p := stage.New(cltest.Open(t))
	got := byPartition(stage.FromListener[byte](p, &lackingDescriptors{l, 2}, 100_000, stage.Delimiter('\n')))
	done := start(cltest.Context(t), p)

	long := strings.Repeat(strings.Repeat("a", 70_000)+"\nshort\n", 9)
	quiet, busy := dial(t, l, "one\nhalf of"), dial(t, l, long)
	got.await(t, busy, long)
	got.await(t, quiet, "one\n")
	_, err := io.WriteString(quiet, " two\n")
	must(t, err)
	got.await(t, quiet, "one\nhalf of two\n")

	p.Stop()
	must(t, receive(t, done).err)
	if _, err := quiet.Read(make([]byte, 1)); err == nil {
		t.Error("a connection is still open")
	}
	if _, err := l.Accept(); err == nil {
		t.Error("the listener is still open")
	}
}

func TestConnectionsBeyondTheLimitsWaitAndLoseNothing(t *testing.T) {
	l, p := listen(t), stage.New(cltest.Open(t))
	got := byPartition(stage.FromSmallListener(p, l, 1<<20))
	done := start(cltest.Context(t), p)

	long := strings.Repeat(".", 20_000)
	first, second := dial(t, l, long), dial(t, l, long)
	third, fourth := dial(t, l, "third\n"), dial(t, l, "fourth\n")
	got.await(t, third, "third\n")
	time.Sleep(settle)
	got.await(t, fourth, "")
	must(t, third.Close())
	got.await(t, fourth, "fourth\n")
	for _, conn := range []net.Conn{first, second} {
		_, err := io.WriteString(conn, "\n")
		must(t, err)
	}
	got.await(t, first, long+"\n")
	got.await(t, second, long+"\n")
	p.Stop()
	must(t, receive(t, done).err)
}

func TestNoPeerEndsTheRun(t *testing.T) {
	for _, forgives := range []bool{false, true} {
		var opts []stage.Option
		var rejected []string
		if forgives {
			opts = append(opts, stage.OnReject(func(e *stage.RecordError) error {
				rejected = append(rejected, fmt.Sprint(e.Line, " ", e.Record))
				return nil
			}))
		}
		l, p := listen(t), stage.New(cltest.Open(t), opts...)
		got := byPartition(stage.FromListener[byte](p, l, 8, stage.Delimiter('\n'), stage.Linger(time.Millisecond)))
		done := start(cltest.Context(t), p)

		cut, long := dial(t, l, "a\nb"), dial(t, l, "c\nmuch too long\nd\n")
		must(t, cut.Close())
		got.await(t, cut, "a\n")
		got.await(t, long, map[bool]string{false: "c\n", true: "c\nd\n"}[forgives])
		if !forgives {
			_, _ = io.Copy(io.Discard, long) // until it is closed or reset
		}
		good := dial(t, l, "e\n")
		got.await(t, good, "e\n")

		for _, closer := range []io.Closer{long, good, l} {
			must(t, closer.Close())
		}
		result := receive(t, done)
		must(t, result.err)
		equal(t, "Rejected", result.stats.Rejected, 2)
		if forgives {
			equalSlices(t, "the records", slices.Sorted(slices.Values(rejected)), []string{"2 b", "2 much too"})
		}
	}
}

func TestStopLeavesNoReadOnAConnection(t *testing.T) {
	for _, opts := range [][]stage.SourceOption{nil, {stage.Linger(time.Millisecond)}} {
		l := listen(t)
		sender := dial(t, l, "12345")
		conn, err := l.Accept()
		must(t, err)
		defer conn.Close()
		p := stage.New(cltest.Open(t))
		in := stage.FromReader[byte](p, conn, 4, opts...)
		stage.ToFunc(in, func(context.Context, *stage.Chunk, []byte) error {
			time.Sleep(settle)
			p.Stop()
			return nil
		})
		got := record(in)
		mustRun(t, p)

		_, err = io.WriteString(sender, "next")
		must(t, err)
		must(t, sender.Close())
		rest, err := io.ReadAll(conn)
		must(t, err)
		equal(t, "the pipeline's bytes, and the next reader's", string(got.all())+string(rest), "12345next")
	}
}

func TestADatagramLongerThanAChunkArrivesWhole(t *testing.T) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer conn.Close()
	sender, err := net.Dial("udp", conn.LocalAddr().String())
	must(t, err)
	defer sender.Close()
	datagram := strings.Repeat("0123456789", 100)
	_, err = io.WriteString(sender, datagram)
	must(t, err)

	p := stage.New(cltest.Open(t))
	in := stage.FromReader[byte](p, conn, 500)
	stage.ToFunc(in, func(context.Context, *stage.Chunk, []byte) error { p.Stop(); return nil })
	got := record(in)
	mustRun(t, p)
	equal(t, "output", string(got.all()), datagram)
}
