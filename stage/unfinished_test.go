package stage_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
)

// These tests are of input that Stop or a failure finds half read.

// stopAtFirstChunk returns what a run delivers and rejects of r's lines.
func stopAtFirstChunk(t *testing.T, dev *clmem.Device, r io.Reader, chunkLen int, then func(), opts ...stage.SourceOption) (string, int64) {
	t.Helper()
	p := stage.New(dev, stage.Depth(1), stage.OnReject(func(*stage.RecordError) error { return nil }))
	var out strings.Builder
	stage.ToFunc(stage.FromReader[byte](p, r, chunkLen, append(opts, stage.Delimiter('\n'))...),
		func(_ context.Context, _ *stage.Chunk, data []byte) error {
			out.Write(data)
			p.Stop()
			then()
			return nil
		})
	rejected := mustRun(t, p).Rejected
	return out.String(), rejected
}

func TestStopWaitsForTheRestOfARecordThatIsOnItsWay(t *testing.T) {
	for _, opts := range [][]stage.SourceOption{nil, {stage.Linger(0)}} {
		for gap, want := range map[time.Duration]string{200 * time.Millisecond: "a=1\nb=123456\n", time.Hour: "a=1\nb=123"} {
			simulated(t, func(t *testing.T, dev *clmem.Device) {
				r, w := io.Pipe()
				defer r.Close()
				go func() { _, _ = io.WriteString(w, "a=1\nb=123") }()
				defer time.AfterFunc(gap, func() { _, _ = io.WriteString(w, "456\n") }).Stop()
				got, rejected := stopAtFirstChunk(t, dev, r, 9, func() {}, opts...)
				equal(t, "output", got, want)
				equal(t, "rejected", rejected, 0)
			})
		}
	}
}

func TestStopFinishesOrRejectsARecordOfAFile(t *testing.T) {
	line := strings.Repeat("x", 5<<20) + "\n"
	name := filepath.Join(t.TempDir(), "lines")
	must(t, os.WriteFile(name, []byte(strings.Repeat(line, 4)), 0o600))
	for _, closes := range []bool{false, true} {
		file, err := os.Open(name)
		must(t, err)
		defer file.Close()
		got, rejected := stopAtFirstChunk(t, cltest.Open(t), file, 6<<20, func() {
			if closes {
				_ = file.Close()
			}
		})
		if closes {
			equal(t, "the first line alone is delivered", got == line, true)
			equal(t, "rejected", rejected, 1)
			continue
		}
		position, err := file.Seek(0, io.SeekCurrent)
		must(t, err)
		equal(t, "two lines are delivered", got == line+line, true)
		equal(t, "the file's position", position, int64(len(got)))
	}
}

func TestStopFinishesARecordOfABusyUnixSocket(t *testing.T) {
	const line = "amount=123456\n"
	t.Chdir(t.TempDir()) // whose whole name is too long for a socket
	listener, err := net.Listen("unix", "socket")
	must(t, err)
	defer listener.Close()
	sender, err := net.Dial("unix", listener.Addr().String())
	must(t, err)
	defer sender.Close()
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(sender, strings.Repeat(line, 100))
	must(t, err)
	got, rejected := stopAtFirstChunk(t, cltest.Open(t), conn, 24, func() {})
	equal(t, "output", got, strings.Repeat(line, max(len(got)/len(line), 2)))
	equal(t, "rejected", rejected, 0)
}

func TestASourceThatFailsAfterStopReportsWhatItStillHolds(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		stage.AddSource(p, stage.Source[int]{
			Streams:  []stage.Port{stage.NewStream[byte](p, 1)},
			Buffered: func() bool { return true },
			Fill:     func(context.Context, *stage.Filling) (int, error) { p.Stop(); return 0, errBoom },
		})
		_, err := run(t, p)
		wantError(t, err, errBoom, "not delivered")
	})
}

func TestAQuietSourceDoesNotKeepAnothersFailureWaiting(t *testing.T) {
	for _, pairs := range []bool{false, true} {
		simulated(t, func(t *testing.T, dev *clmem.Device) {
			p := stage.New(dev)
			failing := stage.FromReader[byte](p, io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errBoom)), 4)
			record(stage.FromChan(p, make(chan []byte), 4, stage.Linger(0)))
			if pairs {
				failing = copied(failing)
			}
			record(failing)
			began := time.Now()
			_, err := run(t, p)
			wantError(t, err, errBoom)
			equal(t, "it ends within a second", time.Since(began) < time.Second, true)
		})
	}
}

func TestAPieceOfNothingButDroppedRecordsIsSettled(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p, settled := stage.New(dev, stage.OnReject(func(*stage.RecordError) error { return nil })), 0
		stage.AddSource(p, stage.Source[int]{
			Streams: []stage.Port{stage.NewStream[byte](p, 1)},
			Fill: func(_ context.Context, f *stage.Filling) (int, error) {
				f.Reject(&stage.RecordError{Err: errBoom})
				return 7, io.EOF
			},
			Settle: func(_ context.Context, position int, failure error) error { settled = position; return failure },
		})
		mustRun(t, p)
		equal(t, "position", settled, 7)
	})
}

func TestARejectionWhoseErrorIsANilPointerIsAnError(t *testing.T) {
	simulated(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		stage.AddSource(p, stage.Source[int]{
			Streams: []stage.Port{stage.NewStream[byte](p, 1)},
			Fill: func(_ context.Context, f *stage.Filling) (int, error) {
				f.Reject(&stage.RecordError{Err: (*fs.PathError)(nil)})
				return 0, nil
			},
		})
		_, err := run(t, p)
		wantError(t, err, nil, "nil pointer")
		equal(t, "it is a missing file", errors.Is(err, fs.ErrNotExist), false)
	})
}
