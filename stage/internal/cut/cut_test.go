package cut_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clflow/clflow/stage/internal/cut"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func same(b []byte) []byte { return b }

// datagrams drops what does not fit in a Read's slice, as a UDP socket does.
func datagrams(pieces [][]byte) io.Reader {
	return readerFunc(func(dst []byte) (int, error) {
		if len(pieces) == 0 {
			return 0, io.EOF
		}
		n := copy(dst, pieces[0])
		if pieces = pieces[1:]; len(pieces) == 0 && n%2 == 1 {
			return n, io.EOF
		}
		return n, nil
	})
}

// A trial is an input that arrives in pieces of up to size bytes, and the rules to cut it by.
type trial struct {
	data     []byte
	size     int // of a chunk
	rules    cut.Rules
	input    cut.Input
	rejected *[]cut.Bad
}

func newTrial(data []byte, seed uint64, mayDelimit bool) trial {
	random := rand.New(rand.NewPCG(seed, 0))
	rules := cut.Rules{ElemSize: 1 + random.IntN(3), Lingers: random.IntN(2) == 0, Linger: time.Duration(random.IntN(2)) * time.Hour}
	if mayDelimit && random.IntN(2) == 0 {
		rules.ElemSize, rules.Delimited = 1, true
	}
	tr := trial{data: data, size: rules.ElemSize * (1 + random.IntN(16)), rules: rules, rejected: new([]cut.Bad)}
	tr.rules.Limit = tr.size
	tr.rules.Reject = func(bad cut.Bad) bool {
		*tr.rejected = append(*tr.rejected, bad)
		return true
	}
	kind := random.IntN(3)
	var pieces [][]byte
	for rest := data; len(rest) > 0; {
		n := random.IntN(tr.size + 1)
		if kind == 0 {
			n *= rules.ElemSize
		}
		n = min(n, len(rest))
		pieces, rest = append(pieces, rest[:n]), rest[n:]
	}
	switch kind {
	case 0:
		ch := make(chan []byte, len(pieces))
		for _, piece := range pieces {
			ch <- piece
		}
		close(ch)
		tr.input, tr.rules.Eager = cut.Chan(ch, same, cut.Rules{}), !rules.Lingers
	case 1:
		tr.input = cut.NewReader(datagrams(pieces), tr.size, rules.Lingers, false)
	default:
		tr.input = cut.NewReader(bytes.NewReader(data), tr.size, rules.Lingers, false)
	}
	return tr
}

// deliverable returns the data that must arrive, and the numbers of the records that must be rejected.
func (tr trial) deliverable() (good []byte, bad []int64) {
	records := slices.Collect(slices.Chunk(tr.data, tr.rules.ElemSize))
	if tr.rules.Delimited {
		records = bytes.SplitAfter(tr.data, []byte{0})
	}
	for i, record := range records {
		if len(record) > tr.size || len(record)%tr.rules.ElemSize != 0 {
			bad = append(bad, int64(i+1))
		} else {
			good = append(good, record...)
		}
	}
	return good, bad
}

func (tr trial) checkRejected(t *testing.T, end error, want []int64) {
	var got []int64
	for _, bad := range *tr.rejected {
		got = append(got, bad.Line)
	}
	if !errors.Is(end, io.EOF) || !slices.Equal(got, want) {
		t.Fatalf("it ended with %v, and rejected %v; want %v", end, got, want)
	}
}

func addSeeds(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(300) {
		data := make([]byte, random.IntN(80))
		for i := range data {
			data[i] = byte(random.IntN(4) * (1 + i/8))
		}
		f.Add(data, seed)
	}
}

func FuzzChunksJoinUpToTheInput(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		tr := newTrial(data, seed, true)
		cutter, at := cut.New(tr.input, tr.rules), 0
		data, bad := tr.deliverable()
		for {
			chunk := bytes.Repeat([]byte{0xee}, tr.size)
			piece, err := cutter.Next(t.Context(), chunk)
			got := chunk[:len(piece.Data)]
			if len(piece.Data)%tr.rules.ElemSize != 0 || !bytes.HasPrefix(data[at:], got) {
				t.Fatalf("at %d, %+v has %v", at, piece, got)
			}
			at += len(piece.Data)
			if err != nil {
				tr.checkRejected(t, err, bad)
				if at != len(data) {
					t.Fatalf("%d bytes arrived, want %d", at, len(data))
				}
				return
			}
			switch isLast := len(data)-at < tr.rules.ElemSize; {
			case isLast || len(piece.Data) == 0:
			case tr.rules.Delimited && got[len(got)-1] != 0:
				t.Fatalf("%v splits a record", got)
			case !tr.rules.Delimited && !tr.rules.Eager && !tr.rules.Lingers && len(piece.Data) < tr.size:
				t.Fatalf("%v is not full", got)
			}
		}
	})
}

func FuzzNoChunkSpansTwoGroups(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		tr := newTrial(data, seed, false)
		size, searched := tr.rules.ElemSize, 0
		groups := cut.NewGroups(cut.New(tr.input, tr.rules), func(data []byte, key int64) (int, int64) {
			for at := 0; at < len(data); at += size {
				searched++
				if int64(data[at])-9 != key {
					return at, int64(data[at]) - 9
				}
			}
			return len(data), key
		})

		type event struct {
			key   int64
			first int // an element's first byte, or -1 for a closing piece
		}
		var got, want []event
		var end error
		for end == nil {
			chunk := make([]byte, tr.size)
			var piece cut.Piece
			if piece, end = groups.Next(t.Context(), chunk); piece.Closing {
				got = append(got, event{piece.Key, -1})
			}
			for element := range slices.Chunk(chunk[:len(piece.Data)], size) {
				got = append(got, event{piece.Key, int(element[0])})
			}
		}
		good, cutShort := tr.deliverable()
		fits, key := len(good), int64(-10)
		var fallen []int64
		for i, element := range slices.Collect(slices.Chunk(good, size)) {
			next := int64(element[0]) - 9
			if next < key {
				fallen = append(fallen, int64(i+1))
				continue
			}
			if len(want) > 0 && next > key {
				want = append(want, event{key, -1})
			}
			key = next
			want = append(want, event{key, int(element[0])})
		}
		tr.checkRejected(t, end, append(fallen, cutShort...))
		if !slices.Equal(got, want) || searched != fits/size {
			t.Fatalf("after %d keys for %d elements:\n got %v\nwant %v", searched, fits/size, got, want)
		}
	})
}

func TestStopDeliversAllThatWasRead(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		ctx, stop := context.WithCancel(t.Context())
		size, stopAt := 5+random.IntN(12), random.IntN(60)
		rules := cut.Rules{ElemSize: 1, Limit: size, Delimited: seed%2 == 0, Delimiter: 3, Lingers: seed%4 < 2}
		var read, got []byte
		cutter := cut.New(cut.NewReader(readerFunc(func(dst []byte) (int, error) {
			n := 1 + random.IntN(min(len(dst), 20))
			for i := range n {
				dst[i] = byte(len(read) % 5)
				read = append(read, dst[i])
			}
			if len(read) >= stopAt {
				stop()
			}
			return n, nil
		}), size, rules.Lingers, false), rules)
		for ctx.Err() == nil || cutter.Buffered() {
			chunk := make([]byte, size)
			piece, err := cutter.Next(ctx, chunk)
			if got = append(got, chunk[:len(piece.Data)]...); err != nil && !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
		stop()
		if !bytes.Equal(got, read) || rules.Delimited && len(got) > 0 && got[len(got)-1] != rules.Delimiter {
			t.Fatalf("seed %d: got %v, but %v was read", seed, got, read)
		}
	}
}

// The clock in these tests is synctest's, so the times are exact.
func TestLingerCountsFromTheOldestByteOfARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pieces := make(chan []byte)
		rules := cut.Rules{ElemSize: 1, Limit: 64, Delimited: true, Delimiter: '\n', Lingers: true, Linger: 10 * time.Second}
		cutter := cut.New(cut.Chan(pieces, same, cut.Rules{}), rules)
		began := time.Now()
		go func() {
			for _, piece := range []struct {
				at   int
				text string
			}{{1, "one"}, {3, "\nt"}, {5, "w"}, {12, "o\nthree"}, {40, "\n"}, {50, "four\n"}} {
				time.Sleep(time.Until(began.Add(time.Duration(piece.at) * time.Second)))
				pieces <- []byte(piece.text)
			}
		}()
		for _, want := range []struct {
			at   float64
			text string
		}{{11, "one\n"}, {13, "two\n"}, {40, "three\n"}, {60, "four\n"}} {
			chunk := make([]byte, 64)
			piece, err := cutter.Next(t.Context(), chunk)
			if at := time.Since(began).Seconds(); err != nil || at != want.at || string(chunk[:len(piece.Data)]) != want.text {
				t.Errorf("got %q and %v at %v s, want %q at %v s", chunk[:len(piece.Data)], err, at, want.text, want.at)
			}
		}
	})
}

func TestAReaderThatReturnsNothingIsWaitedForWithoutSpinning(t *testing.T) {
	for name, test := range map[string]struct {
		timeout, quiet time.Duration
		want           error
	}{
		"with a timeout": {10 * time.Millisecond, time.Minute, nil},
		"polled":         {0, 2 * time.Second, nil},
		"broken":         {0, time.Hour, io.ErrNoProgress},
	} {
		for _, lingers := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				began, reads := time.Now(), 0
				port := readerFunc(func(dst []byte) (int, error) {
					reads++
					if time.Sleep(test.timeout); time.Since(began) < test.quiet {
						return 0, nil
					}
					return copy(dst, "data"), nil
				})
				cutter := cut.New(cut.NewReader(port, 4, lingers, false), cut.Rules{ElemSize: 1, Limit: 4, Lingers: lingers})
				piece, err := cutter.Next(t.Context(), make([]byte, 4))
				if !errors.Is(err, test.want) || (len(piece.Data) == 4) != (err == nil) {
					t.Errorf("%s: got %+v and %v, want %v", name, piece, err, test.want)
				}
				if limit := 20 + int(time.Since(began)/(10*time.Millisecond)); reads > limit {
					t.Errorf("%s: %d reads in %v", name, reads, time.Since(began))
				}
			})
		}
	}
}
