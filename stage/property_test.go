package stage_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/stage"
)

// drawSource feeds data to p through any kind of source, in pieces of any size, down to one byte.
func drawSource[T any](t *rapid.T, p *stage.Pipeline, data []T, chunkLen int, opts ...stage.SourceOption) *stage.Stream[T] {
	sizes := rapid.OneOf(rapid.Just([]int{1}), rapid.SliceOfN(rapid.IntRange(1, 50), 1, 4)).Draw(t, "piece sizes")
	turn := 0
	nextSize := func(limit int) int {
		turn++
		return min(sizes[turn%len(sizes)], limit)
	}
	earlyEOF := rapid.Bool().Draw(t, "EOF with the last data")
	kind := rapid.SampledFrom([]string{"reader", "bytes", "chan", "func"}).Draw(t, "source")
	if rapid.Bool().Draw(t, "lingers") {
		opts = append(opts, stage.Linger(rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "linger")))
	}
	raw, err := binary.Append(nil, binary.NativeEndian, data)
	must(t, err)

	switch kind {
	case "bytes":
		return stage.FromReader[T](p, bytes.NewReader(raw), chunkLen, opts...)
	case "reader":
		return stage.FromReader[T](p, readerFunc(func(dst []byte) (int, error) {
			n := copy(dst, raw[:nextSize(len(raw))])
			if raw = raw[n:]; n == 0 || len(raw) == 0 && earlyEOF {
				return n, io.EOF
			}
			return n, nil
		}), chunkLen, opts...)
	case "chan":
		ch := make(chan []T, len(data))
		for len(data) > 0 {
			n := nextSize(len(data))
			ch <- data[:n]
			data = data[n:]
		}
		close(ch)
		return stage.FromChan(p, ch, chunkLen, opts...)
	default:
		return stage.FromFunc(p, chunkLen, func(_ context.Context, _ *stage.Chunk, dst []T) (int, error) {
			n := copy(dst, data[:nextSize(len(data))])
			if data = data[n:]; n == 0 || len(data) == 0 && earlyEOF {
				return n, io.EOF
			}
			return n, nil
		}, opts...)
	}
}

func drawPipeline(t *rapid.T, dev *clmem.Device) *stage.Pipeline {
	return stage.New(dev, stage.Depth(rapid.IntRange(1, 4).Draw(t, "depth")))
}

func TestRecordsAreNeverSplitOrLost(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		rapid.Check(t, func(t *rapid.T) {
			text := rapid.SliceOfN(rapid.SampledFrom([]byte("\nab\x00\xff")), 0, 60).Draw(t, "text")
			chunkLen := rapid.IntRange(1, 24).Draw(t, "chunkLen")
			p := drawPipeline(t, dev)
			got := record(copied(drawSource(t, p, text, chunkLen, stage.Delimiter('\n'))))
			stats, err := run(t, p)

			fits := 0
			for line := range bytes.Lines(text) {
				if len(line) > chunkLen {
					break
				}
				fits += len(line)
			}
			if fits == len(text) {
				must(t, err)
			} else if tooLong, ok := errors.AsType[*stage.RecordTooLongError](err); ok {
				equal(t, "error", *tooLong, stage.RecordTooLongError{Offset: int64(fits), Limit: chunkLen})
			} else {
				t.Fatalf("the record at %d is too long, but the error is %v", fits, err)
			}
			equalSlices(t, "output", got.all(), text[:fits])
			equal(t, "BytesIn", stats.BytesIn, int64(fits))
			position := 0
			for i, chunk := range got.chunks {
				equal(t, "offset", got.offsets[i], int64(position))
				position += len(chunk)
				if position < len(text) && !bytes.HasSuffix(chunk, []byte("\n")) {
					t.Fatalf("chunk %d, %q, splits a record", i, chunk)
				}
			}
			equal(t, "live bytes", dev.Usage().Live, 0)
		})
	})
}

func TestWindowsEqualTheUnchunkedFilter(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		kernel := build(t, dev)
		rapid.Check(t, func(t *rapid.T) {
			samples := rapid.SliceOfN(rapid.Uint32(), 0, 40).Draw(t, "samples")
			chunkLen := rapid.IntRange(1, 16).Draw(t, "chunkLen")
			overlap := rapid.IntRange(0, 20).Draw(t, "overlap")
			p := drawPipeline(t, dev)
			in := drawSource(t, p, samples, chunkLen, stage.Overlap(overlap))
			out := stage.NewStream[uint32](p, chunkLen)
			p.Step("window", func(c *stage.Chunk) flow.Command {
				n := in.At(c).Len() - overlap
				return kernel("window").With(n, overlap+1, in.At(c), out.Resize(c, n))
			})
			gotIn, gotOut := record(in), record(out)
			stats := mustRun(t, p)

			padded := append(make([]uint32, overlap), samples...)
			want := make([]uint32, len(samples))
			for i := range want {
				for k := range overlap + 1 {
					want[i] += uint32(k+1) * padded[i+k]
				}
			}
			equalSlices(t, "output", gotOut.all(), want)
			equalSlices(t, "offsets", gotOut.offsets, gotIn.offsets)
			for i, chunk := range gotIn.chunks {
				equalSlices(t, "input with its overlap", chunk, padded[gotIn.offsets[i]:][:len(chunk)])
			}
			equal(t, "BytesIn", stats.BytesIn, int64(4*len(samples)))
		})
	})
}

func TestTrimAndStateEqualTheUnchunkedComputation(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		kernel := build(t, dev)
		rapid.Check(t, func(t *rapid.T) {
			values := rapid.SliceOfN(rapid.Uint32(), 0, 40).Draw(t, "values")
			chunkLen := rapid.IntRange(1, 16).Draw(t, "chunkLen")
			total, err := clmem.New[uint32](dev, 1)
			must(t, err)
			defer total.Close()

			p := drawPipeline(t, dev)
			sums := drawSource(t, p, values, chunkLen)
			kept, counts := stage.NewStream[uint32](p, chunkLen), stage.NewStream[uint32](p, 1)
			p.Step("running sum", func(c *stage.Chunk) flow.Command {
				return kernel("running").With(sums.At(c).Len(), sums.At(c), total)
			})
			p.Step("odd", func(c *stage.Chunk) flow.Command {
				return kernel("odd").With(sums.At(c).Len(), sums.At(c), kept.At(c), counts.At(c))
			})
			kept.Trim(counts)
			gotSums, gotKept := record(sums), record(kept)
			stats := mustRun(t, p)

			want := slices.Clone(values)
			for i := 1; i < len(want); i++ {
				want[i] += want[i-1]
			}
			equalSlices(t, "sums", gotSums.all(), want)
			want = slices.DeleteFunc(want, func(v uint32) bool { return v%2 == 0 })
			equalSlices(t, "odd sums", gotKept.all(), want)
			equal(t, "chunks", len(gotKept.chunks), len(gotSums.chunks))
			equal(t, "BytesOut", stats.BytesOut, int64(4*(len(values)+len(want))))
		})
	})
}

func TestStopDeliversExactlyWhatWasRead(t *testing.T) {
	onBothPaths(t, func(t *testing.T, dev *clmem.Device) {
		rapid.Check(t, func(t *rapid.T) {
			opts := rapid.SampledFrom([][]stage.SourceOption{
				nil, {stage.Delimiter(3)}, {stage.Linger(0)}, {stage.Delimiter(3), stage.Linger(0)},
			}).Draw(t, "options")
			readSize := rapid.IntRange(1, 20).Draw(t, "read size")
			stopAt := rapid.IntRange(1, 60).Draw(t, "bytes before Stop")
			p := drawPipeline(t, dev)
			var read []byte
			reader := readerFunc(func(dst []byte) (int, error) {
				n := min(readSize, len(dst))
				for i := range n {
					dst[i] = byte(len(read) % 5)
					read = append(read, dst[i])
				}
				if len(read) >= stopAt {
					p.Stop()
				}
				return n, nil
			})
			got := record(copied(stage.FromReader[byte](p, reader, rapid.IntRange(5, 16).Draw(t, "chunkLen"), opts...)))
			mustRun(t, p)
			equalSlices(t, "output", got.all(), read)
		})
	})
}
