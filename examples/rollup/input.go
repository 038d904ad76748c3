package main

import (
	"cmp"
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

// An input is where the log comes from: files, a port, a broker or the demo.
type input struct {
	names      []string
	host, port string
	isDemo     bool
	broker     *broker // if the only name is a URL
	untilEnd   bool
	format     format

	isLive   bool         // it is a pipe, a port or a broker, whose end may never come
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
	case in.broker != nil:
		return in.broker.read(p, in.untilEnd)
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
	if err := in.findBroker(); err != nil {
		return nil, err
	}
	if in.broker != nil {
		return nil, nil
	}
	in.isLive = hasPort
	for _, name := range in.names {
		info, err := stat(name)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			in.isLive = true
		}
		infos = append(infos, info)
	}
	if in.format == "" {
		in.format, err = formatOfNames(in.names...)
	}
	return infos, err
}

func (in *input) findBroker() (err error) {
	for _, name := range in.names {
		in.broker, err = parseBroker(name)
		if err != nil {
			return err
		}
		if in.broker != nil && len(in.names) > 1 {
			return errors.New("a broker must be the only input")
		}
	}
	if in.broker == nil && in.untilEnd {
		return errors.New("-until-end is for a broker")
	}
	if in.broker != nil {
		in.isLive = !in.untilEnd
		in.format = cmp.Or(in.format, jsonFormat)
	}
	return nil
}

// isEndless reports whether only Ctrl-C ends it.
func (in input) isEndless() bool { return in.port != "" || in.broker != nil && !in.untilEnd }

// canResume reports whether a checkpoint can.
func (in input) canResume() bool {
	return in.broker != nil || !in.isLive && !in.isDemo && !slices.Contains(in.names, standard)
}

// isNoJSON reports whether a text that is read as JSON starts as something else.
func (in input) isNoJSON(e *stage.RecordError) bool {
	text, _ := e.Record.(string)
	return in.format == jsonFormat && in.broker == nil && e.Line == 1 && !strings.ContainsAny(text, "{}[")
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
