package records_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
	"github.com/clflow/clflow/internal/cltest"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

var errBoom = errors.New("boom")

func text(p *stage.Pipeline, s string, chunkLen int) *stage.Stream[byte] {
	return stage.FromReader[byte](p, strings.NewReader(s), chunkLen)
}

func numbers(from, to int) string {
	var s strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintln(&s, i)
	}
	return s.String()
}

// wantValues compares in any order.
func wantValues(t *testing.T, got []one[int], want ...int) {
	t.Helper()
	var values []int
	for _, v := range got {
		values = append(values, v.V)
	}
	if slices.Sort(values); !slices.Equal(values, want) {
		t.Errorf("got %v, want %v", values, want)
	}
}

func TestABadRecordEndsTheRunAfterThoseBeforeIt(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, dev *clmem.Device) {
		p := stage.New(dev)
		var got []one[int]
		collect(records.ParseCSV[one[int]](text(p, "v\n"+numbers(0, 300)+"x\n"+numbers(300, 900), 700)), &got)
		_, err := p.Run(cltest.Context(t))
		e, ok := errors.AsType[*stage.RecordError](err)
		if !ok || e.Line != 302 || e.Field != "V" || e.Record != "x" || e.Stage != "ParseCSV" || len(got) != 300 || got[299].V != 299 {
			t.Errorf("got %d records, and %v", len(got), err)
		}
	})
}

func TestEachPartitionHasItsOwnHeaderAndTheFormattersGiveOne(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	parsed := records.ParseCSV[one[int]](stage.Merge(text(p, "x,v\n0,1\n0,22", 3), text(p, "v;y\n333;0\n4444;0", 2)))
	var got, again []one[int]
	collect(parsed, &got)
	collect(records.ParseCSV[one[int]](records.FormatCSV(parsed)), &again)
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	wantValues(t, got, 1, 22, 333, 4444)
	wantValues(t, again, 1, 22, 333, 4444)
}

func TestNoPeerEndsTheRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	peers := []string{"v\n1\n2", "v\n3\nx\n4\n", "", "w\n5\n", strings.Repeat("w\n", 200) + "v\n6\n"}
	var got result[one[int]]
	var p *stage.Pipeline
	p = stage.New(cltest.Shared(t, "plain"), stage.OnReject(func(e *stage.RecordError) error {
		if got.rejected = append(got.rejected, e); len(got.rejected) == 4 {
			p.Stop()
		}
		return nil
	}))
	for _, message := range peers {
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		_, err = io.WriteString(conn, message)
		must(t, errors.Join(err, conn.Close()))
	}
	collect(records.ParseCSV[one[int]](stage.FromListener[byte](p, listener, 1<<10)), &got.records)
	_, err = p.Run(cltest.Context(t))
	must(t, err)
	wantValues(t, got.records, 1, 3, 4)
	rejected := got.String()
	if len(got.rejected) != 4 || !strings.Contains(rejected, "cut off") || strings.Count(rejected, "no row is a header") != 2 {
		t.Errorf("got %s", rejected)
	}
}

func TestARecordThatStopOrAReadErrorCutsIsRejected(t *testing.T) {
	for _, fails := range []bool{false, true} {
		for _, onReject := range []bool{false, true} {
			var opts []stage.Option
			if onReject {
				opts = append(opts, stage.OnReject(func(e *stage.RecordError) error {
					mentions(t, e, "line 3", "cut off")
					return nil
				}))
			}
			p, want := stage.New(cltest.Shared(t, "plain"), opts...), error(nil)
			rest := readerFunc(func([]byte) (int, error) { p.Stop(); return 0, io.ErrClosedPipe })
			if fails {
				rest, want = iotest.ErrReader(errBoom).Read, errBoom
			}
			var got []one[int]
			collect(records.ParseCSV[one[int]](stage.FromReader[byte](p, io.MultiReader(strings.NewReader("v\n123\n45"), rest), 4)), &got)
			stats, err := p.Run(cltest.Context(t))
			if !errors.Is(err, want) || stats.Rejected != 1 {
				t.Errorf("got %v and %d rejected, want %v and 1", err, stats.Rejected, want)
			}
			wantValues(t, got, 123)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestALastLineWithoutAnEndCountsInThePaddedWindow(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	values := stage.Map[int64](records.ParseCSV[one[int]](text(p, "v\n1\n2\n3\n4", 4)), "x.V")
	var got []int64
	collect(stage.Windows(values, "three", stage.Window{Size: 3, Hop: 3, Out: 3, Pad: true},
		func(_ *stage.Chunk, _ int, in, out clmem.View[int64]) flow.Command {
			return flow.Copy(out, in)
		}), &got)
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	if !slices.Equal(got, []int64{1, 2, 3, 4, 0, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatWouldGarbleOrLoseARecordEndsTheRun(t *testing.T) {
	const input = "v\n123\n456\n789\n"
	for want, declare := range map[string]func(p *stage.Pipeline){
		"was dropped": func(p *stage.Pipeline) {
			in := text(p, input, 4)
			stage.Visit(in, "drop", func(_ context.Context, c *stage.Chunk, _ []byte) error { return map[int64]error{1: errBoom}[c.Seq()] })
			records.Lines(in)
		},
		"the parser of source": func(p *stage.Pipeline) {
			records.Lines(files.Read(p, "-"))
			p.AfterSinks(func(context.Context, *stage.Chunk, error) error { return nil })
		},
		"acknowledge it too early": func(p *stage.Pipeline) {
			records.Lines(text(p, input, 4))
			p.AfterSinks(func(context.Context, *stage.Chunk, error) error { return nil })
		},
	} {
		p := stage.New(cltest.Shared(t, "plain"), stage.OnError(func(*stage.Chunk, error) error { return nil }))
		declare(p)
		_, err := p.Run(cltest.Context(t))
		mentions(t, err, want)
	}
	p := stage.New(cltest.Shared(t, "plain"))
	in := text(p, input, 4)
	records.Lines(in)
	p.Step("wipe", func(c *stage.Chunk) flow.Command { return flow.Fill(in.At(c), 0) })
	_, err := p.Run(cltest.Context(t))
	mentions(t, err, "change a copy")
}

func TestALineThatTheSourceRejectsTakesItsRecordWithIt(t *testing.T) {
	var got result[item]
	p := stage.New(cltest.Shared(t, "plain"), stage.OnReject(func(e *stage.RecordError) error {
		got.rejected = append(got.rejected, e)
		return nil
	}), stage.Depth(1))
	input := "name,unit price\n\"p\n" + strings.Repeat("x", 50) + "\nq\"\nr,1\n"
	collect(records.ParseCSV[item](stage.FromReader[byte](p, strings.NewReader(input), 16, stage.Delimiter('\n'))), &got.records)
	_, got.err = p.Run(cltest.Context(t))
	if want := "{r 1} bad 3 bad 2 bad 4"; got.brief() != want {
		t.Errorf("got %s, want %s", got.brief(), want)
	}
}

func TestFormattedStreamsMerge(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"))
	formatted := func(v int) *stage.Stream[byte] { return records.FormatCSV(fromSlice(p, []one[int]{{v}, {v + 1}}, 1)) }
	var got []one[int]
	collect(records.ParseCSV[one[int]](stage.Merge(formatted(1), formatted(3))), &got)
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	wantValues(t, got, 1, 2, 3, 4)
}

func TestBlankLinesTakeNoRows(t *testing.T) {
	dev := cltest.Open(t, clmem.Budget(32<<20))
	text, want := newGenerator(1).csv(2)
	same(t, "with a million blank lines", parse(t, dev, records.ParseCSV[every], text+strings.Repeat("\n", 1<<20), 1<<20), want)
}

func TestWholeRecordsMayBeAcknowledged(t *testing.T) {
	p, acknowledged := stage.New(cltest.Shared(t, "plain")), 0
	in := stage.FromReader[byte](p, strings.NewReader("v\n1\n22\n3\n"), 4, stage.Delimiter('\n'))
	var got []one[int]
	collect(records.ParseCSV[one[int]](in), &got)
	p.AfterSinks(func(_ context.Context, _ *stage.Chunk, failure error) error { acknowledged++; return failure })
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	wantValues(t, got, 1, 3, 22)
	if acknowledged != 3 {
		t.Errorf("%d chunks are acknowledged, want 3", acknowledged)
	}
}

func TestTextMayComeFromAStepAndGoToSeveralDevices(t *testing.T) {
	p := stage.New(cltest.Shared(t, "plain"), stage.Also(cltest.Open(t, cltest.Discrete())))
	var got []one[string]
	collect(records.ParseCSV[one[string]](stage.Filter(text(p, "v\n"+strings.Repeat("\"a#\"\"b\"\n", 500), 300), "x != '#'")), &got)
	_, err := p.Run(cltest.Context(t))
	must(t, err)
	if !slices.Equal(got, slices.Repeat([]one[string]{{`a"b`}}, 500)) {
		t.Errorf("got %v", got)
	}
}
