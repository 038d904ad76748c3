package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// maxConnections is how many stage.FromListener reads at once.
const maxConnections = 8192

// connections is a Listener whose connections give text.
type connections struct {
	net.Listener
	interrupt context.Context //nolint:containedctx // it is for Accept
	console   *console

	open atomic.Int64
	warn sync.Once
}

func (l *connections) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	open := l.open.Add(1)
	if open == maxConnections {
		l.warn.Do(func() { l.console.Say("%d connections are open; more must wait until one closes", maxConnections) })
	}
	unwatch := context.AfterFunc(l.interrupt, func() { _ = conn.SetReadDeadline(time.Now().Add(readGrace)) })
	in := input{Reader: conn, name: "connection from " + conn.RemoteAddr().String(), connection: true}
	return &connection{
		Conn: conn,
		text: text{input: in, console: l.console},
		forget: sync.OnceFunc(func() {
			unwatch()
			l.open.Add(-1)
		}),
	}, nil
}

type connection struct {
	net.Conn
	text   text
	forget func()
}

// Read reports any trouble, which ends only this connection.
func (c *connection) Read(p []byte) (int, error) {
	n, err := c.text.Read(p)
	if err == nil {
		return n, nil
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.text.console.Say("%s: %v", c.text.name, err)
	}
	return n, io.EOF
}

func (c *connection) Close() error {
	c.forget()
	return c.Conn.Close()
}

// onLoopback completes an address that has no host.
func onLoopback(address string) string {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}
