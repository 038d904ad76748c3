package trace_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

func createOnPipe(t *testing.T) (*trace.File, *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	f := create(t, fmt.Sprint("/dev/fd/", w.Fd()))
	if err := errors.Join(w.Close(), r.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	return f, r
}

func TestPipeGetsTheArrayForm(t *testing.T) {
	f, r := createOnPipe(t)
	spans := pipeline(2)
	add(t, f, spans[:2]...)
	add(t, f, spans[2:]...)
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	var events []event
	if err := errors.Join(err, json.Unmarshal(data, &events)); err != nil {
		t.Fatal(err)
	}
	expectView(t, events, spans)
}

func TestPipeWithoutAReaderIsAnError(t *testing.T) {
	f, r := createOnPipe(t)
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{f.Add(pipeline(1)...), f.Add(), f.Close()} {
		if !errors.Is(err, syscall.EPIPE) {
			t.Errorf("got %v, want EPIPE", err)
		}
	}
}

func TestFailedWriteKeepsEarlierSpans(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	f, spans := create(t, path), pipeline(100)
	add(t, f, spans[:3]...)

	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	addErr := f.Add(spans[3:]...)
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}

	if !errors.Is(addErr, syscall.EFBIG) {
		t.Errorf("got %v, want EFBIG", addErr)
	}
	expectView(t, readEvents(t, path), spans[:3])
}
