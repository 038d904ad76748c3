package trace_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/clflow/clflow/internal/trace"
)

func create(t *testing.T, path string) *trace.File {
	t.Helper()
	f, err := trace.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func add(t *testing.T, f *trace.File, spans ...trace.Span) {
	t.Helper()
	if err := f.Add(spans...); err != nil {
		t.Error(err)
	}
}

func readEvents(t *testing.T, path string) []event {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return parseEvents(t, data)
}

func TestFileIsCompleteAfterEveryAdd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	if err := os.WriteFile(path, []byte(strings.Repeat("old", 1000)), 0o600); err != nil {
		t.Fatal(err)
	}
	f := create(t, path)
	expectView(t, readEvents(t, path), nil)
	spans := scattered(7, 60) // half of the predecessors come late
	for i, s := range spans {
		add(t, f, s)
		add(t, f)
		expectView(t, readEvents(t, path), spans[:i+1])
	}
	for range 2 {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	}
	if err := f.Add(spans[0]); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Add after Close: got %v", err)
	}
	expectView(t, readEvents(t, path), spans)
}

func TestFileTakesSpansFromManyGoroutines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	f, spans := create(t, path), pipeline(200)
	var adders sync.WaitGroup
	for part := range slices.Chunk(spans, 100) {
		adders.Go(func() {
			for _, s := range part {
				add(t, f, s)
			}
		})
	}
	adders.Wait()
	expectView(t, readEvents(t, path), spans)
}

func TestFileKeepsArrowsAcrossItsWindows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	spans := pipeline(12000)
	for i := 0; i < len(spans); i += 3 {
		spans[i], spans[i+1] = spans[i+1], spans[i]
	}
	add(t, create(t, path), spans...)
	arrows := 0
	for _, e := range readEvents(t, path) {
		if e.Ph == "f" {
			arrows++
		}
	}
	if arrows != 2*12000 {
		t.Errorf("got %d arrows, want %d", arrows, 2*12000)
	}
}

func TestFileMemoryIsBounded(t *testing.T) {
	f := create(t, filepath.Join(t.TempDir(), "trace.json"))
	id := int64(0)
	heapAfter := func(spans int) uint64 {
		for range spans {
			id++
			s := trace.Span{ID: id, Device: fmt.Sprint(id / 4), Start: time.Duration(-id), End: us, WaitsFor: []int64{0, -id}}
			add(t, f, s)
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if early, late := heapAfter(1<<15), heapAfter(1<<16); late > early+1<<19 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}

func TestCreateNamesAPathItCannotWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "trace.json")
	if _, err := trace.Create(path); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}
