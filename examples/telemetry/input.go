package main

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/clflow/clflow/examples/internal/cli"
	"github.com/clflow/clflow/stage"
)

// An input is where the records come from: a listener, or else a reader.
type input struct {
	listener net.Listener
	reader   io.ReadCloser
}

func (c *command) openInput(files []string, stdin io.Reader) (input, error) {
	named := len(files)
	if c.demo {
		named++
	}
	if c.port != "" {
		named++
	}
	if named > 1 || named == 0 && cli.IsTerminal(stdin) {
		return input{}, errors.New("give one input: a file, a pipe, -port or -demo; -h lists the flags")
	}

	if c.demo {
		return input{reader: io.NopCloser(demoRecords())}, nil
	}
	if c.port != "" {
		return c.listen()
	}
	name := "-"
	if len(files) == 1 {
		name = files[0]
	}
	reader, err := c.OpenInput(name, stdin)
	return input{reader: reader}, err
}

func (c *command) listen() (input, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(c.host, c.port))
	if err != nil {
		return input{}, err
	}
	c.log.Print("listening on ", listener.Addr())
	return input{listener: listener}, nil
}

// read adds the input to the pipeline, in chunks of up to that many records.
func (in input) read(p *stage.Pipeline, chunk int) *stage.Stream[record] {
	if in.listener != nil {
		return stage.FromListener[record](p, in.listener, chunk)
	}
	return stage.FromReader[record](p, in.reader, chunk, stage.Linger(100*time.Millisecond))
}

func (in input) Close() error {
	if in.listener != nil {
		return in.listener.Close()
	}
	return in.reader.Close()
}
