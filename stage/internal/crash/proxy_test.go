//go:build unix

package crash

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A proxy stands between a job and its broker, on loopback, and shows each request to a judge.
type proxy struct {
	addr  string
	judge atomic.Pointer[judge]
}

// A judge returns true if it takes the request and its link over. No later request of that link is then read.
type judge func(what string, r request) (isTaken bool)

// A link is one connection of a client, and the proxy's own to the server.
type link struct {
	client, server net.Conn
	isMute         atomic.Bool   // answers are dropped
	dropped        chan struct{} // has a value once one is
}

type request struct {
	*link
	data []byte
}

// A framer reads one request, and names it. What has no name is just passed on.
type framer func(*bufio.Reader) (what string, data []byte, _ error)

// newProxy starts one that ends with the test.
func newProxy(t *testing.T, to place) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p, frame := &proxy{addr: listener.Addr().String()}, map[medium]framer{inKafka: frameKafka, inJetStream: frameNATS}[to.Medium]
	var working sync.WaitGroup
	t.Cleanup(working.Wait)
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	working.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", to.Server)
			if err != nil {
				t.Errorf("the proxy has no broker: %v", err)
				_ = client.Close()
				continue
			}
			l := &link{client: client, server: server, dropped: make(chan struct{}, 1)}
			context.AfterFunc(t.Context(), l.cut)
			working.Go(l.answer)
			working.Go(func() { p.serve(l, frame) })
		}
	})
	return p
}

func (p *proxy) setJudge(j judge) { p.judge.Store(&j) }

func (p *proxy) serve(l *link, frame framer) {
	for from := bufio.NewReader(l.client); ; {
		what, data, err := frame(from)
		if err == nil && what != "" && (*p.judge.Load())(what, request{l, data}) {
			return
		}
		if err == nil {
			_, err = l.server.Write(data)
		}
		if err != nil {
			l.cut()
			return
		}
	}
}

func (l *link) answer() {
	defer l.cut()
	for room := make([]byte, 64<<10); ; {
		n, err := l.server.Read(room)
		if err != nil {
			return
		}
		if !l.isMute.Load() {
			_, _ = l.client.Write(room[:n]) // serve notices a client that is gone
			continue
		}
		select {
		case l.dropped <- struct{}{}:
		default:
		}
	}
}

func (l *link) cut() {
	_ = l.client.Close() // either may be closed already
	_ = l.server.Close()
}

// forwardUnanswered gives the broker time to act on the request. What comes of a test does not depend on whether it has.
func (r request) forwardUnanswered() {
	r.isMute.Store(true)
	select {
	case <-r.dropped: // of an earlier request
	default:
	}
	_, _ = r.server.Write(r.data)
	select {
	case <-r.dropped:
	case <-time.After(200 * time.Millisecond):
	}
}

func frameKafka(from *bufio.Reader) (what string, data []byte, _ error) {
	head, err := from.Peek(6) // the length of the rest, and the request's key
	if err != nil {
		return "", nil, err
	}
	what, data = kmsg.NameForKey(int16(binary.BigEndian.Uint16(head[4:]))), make([]byte, 4+binary.BigEndian.Uint32(head))
	_, err = io.ReadFull(from, data)
	return what, data, err
}

func frameNATS(from *bufio.Reader) (what string, data []byte, _ error) {
	line, err := from.ReadString('\n')
	if err != nil || !strings.HasPrefix(line, "PUB ") && !strings.HasPrefix(line, "HPUB ") {
		return "", []byte(line), err
	}
	words := strings.Fields(line)
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return "", nil, fmt.Errorf("%q has no size: %w", line, err)
	}
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(from, payload)
	return withoutConsumer(words[1]), append([]byte(line), payload...), err
}

// withoutConsumer cuts a subject after its stream, since a consumer has another name in each life.
func withoutConsumer(subject string) string {
	for _, stream := range []string{".events", ".rows"} {
		if before, _, ok := strings.Cut(subject, stream); ok {
			return before + stream
		}
	}
	return subject
}
