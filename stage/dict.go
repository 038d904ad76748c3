package stage

import (
	"cmp"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/internal/command"
	"github.com/clflow/clflow/internal/record"
	"github.com/clflow/clflow/stage/internal/store"
)

// A Dict is a table that code looks keys up in. It is a variable of [Map] or [Filter], in any pipeline and on any device.
// In code, d(k) is the value, or V's zero, and d.has(k) says whether there is one.
//
// K is an integer or a string, and V any element type. Run reports any other as [clmem.ErrInvalid].
type Dict[K comparable, V any] struct{ dict }

// dict is a Dict of any types.
type dict struct {
	text    *text
	current atomic.Pointer[edition]
}

// An edition is the contents of a Dict between two calls of Replace.
type edition struct {
	table         *record.Table
	entries, text blob
	err           error
}

// NewDict returns a Dict that has a copy of m.
func NewDict[K comparable, V any](m map[K]V) *Dict[K, V] {
	d := new(Dict[K, V])
	d.text = &text{id: record.NewText(), fixed: func(c *Chunk) *blob { return &c.editions[&d.dict].text }}
	d.Replace(m)
	return d
}

// Replace gives d a copy of m. It may be called from any goroutine. All steps see the same
// map for one chunk, and the new one for every chunk that is read after Replace has returned.
func (d *Dict[K, V]) Replace(m map[K]V) {
	e := new(edition)
	e.table, e.err = record.NewTable(reflect.TypeFor[K](), reflect.TypeFor[V](), len(m), d.text.id,
		func(add func(key, value unsafe.Pointer)) {
			var key K
			var value V
			for key, value = range m {
				add(unsafe.Pointer(&key), unsafe.Pointer(&value))
			}
		})
	if e.err == nil {
		e.entries.data, e.text.data = e.table.Entries, e.table.Text
	}
	d.current.Store(e)
}

func (d *Dict[K, V]) untypedDict() *dict {
	if d == nil || d.text == nil {
		return nil
	}
	return &d.dict
}

// A blob is bytes that many chunks use. It is uploaded once to each device.
type blob struct{ data []byte }

// uploads are a run's copies of blobs.
type uploads struct {
	mu      sync.Mutex
	buffers map[*blob]map[*clmem.Device]*clmem.Buffer[byte]
	latest  map[*dict]*edition
	users   map[*edition]int // chunks in flight, and one while it is the latest
}

func newUploads() *uploads {
	return &uploads{buffers: map[*blob]map[*clmem.Device]*clmem.Buffer[byte]{}, latest: map[*dict]*edition{}, users: map[*edition]int{}}
}

// upload returns b on the chunk's device.
func (w *Work) upload(b *blob) command.Regional {
	u, dev := w.phase.run.uploads, w.chunk.Device()
	if len(b.data) == 0 {
		return nothing(dev)
	}
	u.mu.Lock()
	buffer := u.buffers[b][dev]
	u.mu.Unlock()
	if buffer != nil {
		return buffer
	}
	buffer, err := clmem.From(dev, b.data, clmem.Name(w.step.Name+" table"))
	if err != nil {
		w.fail(lasting{err})
		return nothing(dev)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.buffers[b] == nil {
		u.buffers[b] = map[*clmem.Device]*clmem.Buffer[byte]{}
	}
	u.buffers[b][dev] = buffer
	return buffer
}

// pin returns the editions for a chunk that has just been read.
func (u *uploads) pin(dicts []*dict) (editions map[*dict]*edition, err error) {
	if len(dicts) == 0 {
		return nil, nil
	}
	editions = map[*dict]*edition{}
	var replaced []*edition
	u.mu.Lock()
	for _, d := range dicts {
		e := d.current.Load()
		if old := u.latest[d]; old != e {
			replaced = append(replaced, old)
			u.latest[d] = e
			u.users[e]++
		}
		editions[d] = e
		u.users[e]++
		err = cmp.Or(err, e.err)
	}
	u.mu.Unlock()
	for _, e := range replaced {
		u.unpin(e)
	}
	return editions, err
}

// unpin frees an edition, which may be nil, after its last use.
func (u *uploads) unpin(e *edition) {
	if e == nil {
		return
	}
	u.mu.Lock()
	u.users[e]--
	unused := u.users[e] == 0
	if unused {
		delete(u.users, e)
	}
	u.mu.Unlock()
	if unused {
		u.free(&e.entries)
		u.free(&e.text)
	}
}

func (u *uploads) free(b *blob) {
	u.mu.Lock()
	buffers := u.buffers[b]
	delete(u.buffers, b)
	u.mu.Unlock()
	for _, buffer := range buffers {
		store.CloseAndWait(buffer)
	}
}

// freeAll is for when no chunk is left.
func (u *uploads) freeAll() {
	for b := range u.buffers {
		u.free(b)
	}
}
