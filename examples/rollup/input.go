package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
	"github.com/clflow/clflow/stage/files"
	"github.com/clflow/clflow/stage/records"
)

const chunkLen = 1 << 20 // bytes; files.Read chooses its own

// An input is where the log comes from: files, a port or the demo.
type input struct {
	names      []string
	host, port string
	isDemo     bool
	format     format

	isLive   bool         // it is a pipe or a port, whose end may never come
	listener net.Listener // on the port
}

func (in input) read(p *stage.Pipeline) *stage.Stream[hit] {
	if in.format == jsonFormat {
		return records.ParseJSON[hit](in.text(p))
	}
	return records.ParseCSV[hit](in.text(p))
}

func (in input) text(p *stage.Pipeline) *stage.Stream[byte] {
	switch {
	case in.isDemo:
		return stage.FromReader[byte](p, demoLog(), chunkLen)
	case in.listener != nil:
		return stage.FromListener[byte](p, in.listener, chunkLen)
	}
	return files.Read(p, in.names...)
}

func (in input) listen() (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(in.host, in.port))
}

// settle checks the flags and fills in what they leave open. It returns the files that will be read.
func (in *input) settle() (infos []fs.FileInfo, err error) {
	hasFiles, hasPort := len(in.names) > 0, in.port != ""
	switch {
	case hasFiles && hasPort, in.isDemo && (hasFiles || hasPort):
		return nil, errors.New("give only one of files, -port and -demo")
	case in.isDemo:
		in.format = csvFormat
	case !hasFiles && !hasPort && cli.IsTerminal(os.Stdin):
		return nil, errors.New("give an input: files, a pipe, -port or -demo; -h lists the flags")
	case !hasFiles && !hasPort:
		in.names = []string{standard}
	}
	for _, name := range in.names {
		info, err := stat(name)
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	in.isLive = hasPort || slices.ContainsFunc(infos, func(info fs.FileInfo) bool { return !info.Mode().IsRegular() })
	if in.format == "" {
		in.format, err = formatOfNames(in.names...)
	}
	return infos, err
}

// isNoJSON reports whether a text that is read as JSON starts as something else.
func (in input) isNoJSON(e *stage.RecordError) bool {
	text, _ := e.Record.(string)
	return in.format == jsonFormat && e.Line == 1 && !strings.ContainsAny(text, "{}[")
}

// explain adds a hint to an error of Run that is about the text. Only a text that cannot be read at all gives one.
func (in input) explain(err error) error {
	bad, ok := errors.AsType[*stage.RecordError](err)
	if !ok {
		return err
	}
	return in.withFormatHint(bad)
}

func (in input) withFormatHint(err error) error {
	return fmt.Errorf("%w (read as %s; -from csv or -from json sets the format)", err, in.format)
}

func stat(name string) (fs.FileInfo, error) {
	if name == standard {
		return os.Stdin.Stat()
	}
	return os.Stat(name)
}
