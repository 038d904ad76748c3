package cut

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/stage/internal/call"
)

// A Read that returns nothing is tried again. One that has not waited for data is paced, and the
// Reader counts as broken if it does nothing else for a long time.
const (
	shortestWait = 500 * time.Microsecond
	longestPause = 10 * time.Millisecond
	patience     = 5 * time.Second
)

const (
	pipeRead      = 256 << 10 // more than a pipe usually has ready, and it stays in the cache
	udpDatagram   = 64 << 10
	localDatagram = 1 << 20 // of a Unix socket, which its buffer limits
)

// A Reader is the input that reads from an io.Reader.
//
// A Read may drop the part of a datagram that does not fit in its slice. So a Reader of unknown kind is
// always offered room for any datagram: in the chunk itself while that has enough, and else in a spare buffer.
type Reader struct {
	reader    io.Reader
	prompt    bool // it never waits for its data
	least     int  // the room that a Read needs in order to lose nothing
	lingers   bool // a chunk may leave before it is full
	spareSize int
	exact     bool // it reads no more than it is asked for
	// finishing, if the input has records, reports whether a stop has come within one, whose rest the Cutter will ask for.
	finishing func() bool

	reading *call.Call // a Read that is not yet collected. It owns got, and the memory of that
	spare   []byte
	got     []byte
	rest    []byte // not yet handed out
	end     error  // which follows rest
}

// NewReader returns r's input for chunks of the given size. A stream is known to have no datagrams.
func NewReader(r io.Reader, chunkSize int, lingers, isStream bool) *Reader {
	in := &Reader{reader: r, lingers: lingers, least: 1, spareSize: min(chunkSize, pipeRead)}
	switch r := unwrapped(r).(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		in.prompt = true
	case *io.PipeReader, *net.TCPConn:
		isStream = true
	case *net.UnixConn:
		chunkSize = localDatagram
		if address, _ := r.LocalAddr().(*net.UnixAddr); address != nil && address.Net == "unix" {
			isStream = true
		}
	case *os.File:
		if info, err := r.Stat(); err == nil {
			// Files that the kernel makes up as they are read, such as /proc/kmsg, have size 0.
			in.prompt = info.Mode().IsRegular() && info.Size() > 0
			isStream = info.Mode()&fs.ModeNamedPipe != 0
		}
	}
	if !isStream && !in.prompt {
		in.least = max(min(chunkSize, localDatagram), udpDatagram)
		in.spareSize = in.least
	}
	return in
}

func unwrapped(r io.Reader) io.Reader {
	if limited, ok := r.(*io.LimitedReader); ok && limited != nil {
		return unwrapped(limited.R)
	}
	return r
}

// MayKeepChunk reports whether a Read that is left behind, blocked, may have a chunk's memory.
func (in *Reader) MayKeepChunk() bool { return !in.prompt }

// readExactly has later calls read no more than they are asked for, unless that would cut a datagram.
func (in *Reader) readExactly() {
	if _, hasDatagrams := unwrapped(in.reader).(net.PacketConn); !hasDatagrams || in.least == 1 {
		in.exact = true
	}
}

// seeker returns the Reader's way to give back what it has read too much, or nil.
func (in *Reader) seeker() io.Seeker {
	if seeker, ok := in.reader.(io.Seeker); ok && in.prompt {
		return seeker
	}
	return nil
}

// Read implements [Input].
func (in *Reader) Read(ctx context.Context, dst []byte, due <-chan time.Time) (n int, err error) {
	switch {
	case in.reading != nil || len(in.rest) > 0 || in.end != nil:
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case in.prompt: // it fills its chunk even after a stop, so that zipped files stay in step
		n, in.end = in.readInto(context.WithoutCancel(ctx), dst, new(atomic.Int64))
	case due == nil && in.finishing == nil:
		n = in.fill(ctx, dst)
	case due == nil && in.lingers && len(dst) >= in.least: // the chunk has no record yet, so it waits for this Read
		in.startReading(ctx, slices.Clip(dst))
	case in.exact || in.least == 1: // what is left over would keep the next chunk from the case above
		in.startReading(ctx, in.spareBuffer()[:min(in.spareSize, len(dst))])
	default: // the chunk may leave while this Read is blocked
		in.startReading(ctx, in.spareBuffer())
	}
	if in.reading != nil {
		select {
		case <-due:
			return 0, nil
		case <-in.reading.Done():
		case <-ctx.Done():
			if in.finishing != nil && in.finishing() {
				return 0, ctx.Err()
			}
		}
		in.collect()
	}
	copied := min(len(dst)-n, len(in.rest))
	if copied > 0 && &dst[n] != &in.rest[0] { // copy would move bytes onto themselves
		copy(dst[n:], in.rest)
	}
	in.rest = in.rest[copied:]
	if len(in.rest) > 0 {
		return n + copied, nil
	}
	return n + copied, in.end
}

func (in *Reader) startReading(ctx context.Context, room []byte) {
	in.reading = call.Start(func() error {
		n, err := in.readSome(ctx, room)
		in.got = room[:n]
		return err
	})
}

// Buffered implements [Input]. It leaves no Read running that a deadline can end.
func (in *Reader) Buffered() bool {
	if in.reading != nil {
		in.collect()
	}
	return len(in.rest) > 0
}

func (in *Reader) collect() {
	var ended bool
	ended, in.end = in.await(in.reading)
	if ended {
		in.rest = in.got
	}
	if len(in.rest) >= localDatagram { // which is more than any has
		in.least = 1
	}
	if in.exact { // finish takes a byte at a time, so the rest may outlast the chunk that it lies in
		in.rest = bytes.Clone(in.rest)
	}
	in.reading = nil
}

// await gives a call that should end a moment to do so. Left behind, its Read would take
// the bytes that are meant for the next reader, so a deadline ends it where there is one.
func (in *Reader) await(reading *call.Call) (ended bool, err error) {
	if reading.EndsWithin(call.IOGrace) {
		return true, reading.Wait()
	}
	conn, ok := unwrapped(in.reader).(interface{ SetReadDeadline(time.Time) error })
	if ok && conn.SetReadDeadline(time.Now()) == nil {
		ended = reading.EndsWithin(4 * call.IOGrace)
		_ = conn.SetReadDeadline(time.Time{}) // it has just taken one
	}
	return ended, context.Canceled
}

// fill reads into dst itself, on a goroutine that can be left behind.
func (in *Reader) fill(ctx context.Context, dst []byte) int {
	var filled atomic.Int64 // after each Read, so that a later one that blocks loses nothing
	var total int
	reading := call.Start(func() (err error) {
		total, err = in.readInto(ctx, dst, &filled)
		return err
	})
	select {
	case <-reading.Done():
	case <-ctx.Done():
	}
	var ended bool
	ended, in.end = in.await(reading)
	n := int(filled.Load())
	if ended && total > n {
		in.rest = in.spare[:total-n]
	}
	return n
}

// readInto reads until dst is full or, if chunks linger, there is anything. The bytes of its total
// that dst has no room for are at the start of spare.
func (in *Reader) readInto(ctx context.Context, dst []byte, filled *atomic.Int64) (total int, err error) {
	for total < len(dst) && err == nil && ctx.Err() == nil && (total == 0 || !in.lingers || in.prompt) {
		var got int
		if room := slices.Clip(dst[total:]); len(room) >= in.least {
			got, err = in.readSome(ctx, room)
		} else {
			got, err = in.readSome(ctx, in.spareBuffer())
			copy(in.spare, in.spare[copy(room, in.spare[:got]):got])
		}
		total += got
		filled.Store(int64(min(total, len(dst))))
	}
	return total, err
}

func (in *Reader) spareBuffer() []byte {
	if in.spare == nil {
		in.spare = make([]byte, in.spareSize)
	}
	return in.spare
}

// readSome reads until it gets a byte or an error, or ctx ends.
func (in *Reader) readSome(ctx context.Context, dst []byte) (int, error) {
	var pause, paused time.Duration
	for {
		began := time.Now()
		n, err := in.reader.Read(dst)
		switch {
		case n < 0 || n > len(dst):
			return 0, fmt.Errorf("%w: Read returned %d for a slice of %d bytes", clmem.ErrInvalid, n, len(dst))
		case n > 0 || err != nil || ctx.Err() != nil:
			return n, err
		case time.Since(began) >= shortestWait:
			pause, paused = 0, 0
		case paused >= patience:
			return 0, io.ErrNoProgress
		default:
			time.Sleep(pause)
			paused += pause
			pause = min(2*pause+time.Microsecond, longestPause)
		}
	}
}
