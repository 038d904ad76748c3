// Package files reads text files into a pipeline, and writes one from it. Package records parses and formats that text.
package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/internal/bridge"
	"github.com/clflow/clflow/stage/internal/cut"
)

const (
	chunkLen = 8 << 20
	// Each line may become a row that is far larger, so short lines get shorter chunks. The first is short too.
	linesInChunk = 300_000
	leastLen     = 256 << 10

	linger   = 50 * time.Millisecond
	standard = "-" // the name of standard input and output
)

// Read adds a source that reads the files in turn. Each is a partition that has its name, and "-" is standard input.
// It unpacks gzip and zstd, which it knows by their content, and turns text with a UTF-16 byte-order mark into UTF-8.
// A pipe that goes quiet has its text sent within 50 ms.
//
// If a file is missing, Run reads none, and its error matches both [fs.ErrNotExist] and [clmem.ErrInvalid].
//
// A [stage.Checkpoint] knows files by name, and needs regular ones. One that is finished may be left out, and one that is new or has
// grown is read on. It is an error if that had ended within a line, if an unfinished one is left out, or if what was read has changed.
//
// That is told by a file's length, its first 4 KiB and those before its position. A file that was read must not come
// again under another name. A packed one is unpacked again up to its position.
func Read(p *stage.Pipeline, names ...string) *stage.Stream[byte] {
	s := &source{out: stage.NewStream[byte](p, chunkLen), names: slices.Clone(names), length: leastLen}
	s.saves = bridge.Of(s.out).Saves()
	if len(names) == 0 {
		p.Refuse(`files.Read: there is no file; "-" is standard input`)
	}
	used := bridge.Of(s.out).Files()
	paths := map[string]bool{}
	for _, name := range names {
		info, err := inspect(name)
		if err == nil && s.saves {
			err = checkResumable(name, info, paths)
		}
		if err != nil {
			p.Refuse("files.Read: %w", err)
			break
		}
		*used = append(*used, info)
	}
	stage.AddSource(p, stage.Source[position]{
		Streams: []stage.Port{s.out}, Pieces: stage.Partitioned, Fill: s.fill, Buffered: s.buffered, Close: s.close, KeepsRoom: true,
		Resume: s.resume, InTurn: true, Quiet: s.watch.Quiet,
	})
	return s.out
}

// inspect opens only a regular file, since opening a named pipe waits for its writer.
func inspect(name string) (fs.FileInfo, error) {
	if name == standard {
		return os.Stdin.Stat()
	}
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name its files, as with filepath.Glob", name)
	case !info.Mode().IsRegular():
		return info, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return info, file.Close()
}

type source struct {
	out    *stage.Stream[byte]
	names  []string // of which the first may be open
	length int      // of the next chunk

	input  *input // nil between files
	cutter *cut.Cutter
	watch  cut.Watch

	// These are for a Checkpoint.
	saves   bool
	saved   map[string]position
	reached position // in the open file
}

func (s *source) fill(ctx context.Context, f *stage.Filling) (position, error) {
	if len(s.names) == 0 {
		return position{}, io.EOF
	}
	name := s.names[0]
	if s.input == nil {
		if err := s.begin(ctx, name); err != nil {
			return position{}, named(name, err)
		}
	}
	s.cutter.Limit = s.length
	piece, err := s.cutter.Next(ctx, s.out.Room(f)[:s.length])
	if sample := piece.Data[max(len(piece.Data)-16<<10, 0):]; len(sample) > 0 {
		s.length = min(max(linesInChunk*len(sample)/(1+bytes.Count(sample, []byte{'\n'})), leastLen), chunkLen)
	}
	ends := err == io.EOF //nolint:errorlint // one that wraps it is a failure
	if s.saves {
		if err := s.reached.advance(s.input, piece.Data, ends); err != nil {
			return position{}, named(name, err)
		}
	}
	s.out.Commit(f, len(piece.Data))
	f.Partition, f.CaughtUp, f.EndsPartition = name, piece.CaughtUp, ends
	if !ends {
		return s.reached, named(name, err)
	}
	s.names = s.names[1:]
	err = s.close()
	if err == nil && len(s.names) == 0 {
		err = io.EOF
	}
	return s.reached, err
}

func (s *source) begin(ctx context.Context, name string) (err error) {
	s.input = newInput(name)
	text := s.input.reader()
	rules := cut.Rules{ElemSize: 1, Limit: chunkLen, Lingers: true, Linger: linger}
	if info, err := inspect(name); err == nil && !info.Mode().IsRegular() { // a file that is slow to unpack is not quiet
		rules.Watch = &s.watch
	}
	s.cutter = cut.New(cut.NewReader(text, chunkLen, true, true), rules)
	if s.saves {
		s.reached = s.saved[name]
		return s.reached.seek(ctx, s.input)
	}
	return nil
}

// named adds the file's name to an error that lacks it.
func named(name string, err error) error {
	if _, hasName := errors.AsType[*fs.PathError](err); err == nil || hasName {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (s *source) buffered() bool { return s.input != nil && s.cutter.Buffered() }

func (s *source) close() error {
	if s.input == nil {
		return nil
	}
	defer func() { s.input = nil }()
	return s.input.close()
}
