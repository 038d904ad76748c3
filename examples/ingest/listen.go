package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// These bound the memory of the connections. One that finds a limit reached waits, and loses nothing.
const (
	maxConnections = 8192
	shortLine      = 16 << 10  // what each may hold of a line
	longLineMemory = 256 << 20 // for longer lines, each of which counts as a whole chunk
)

// serve reads up to limit connections, each on a goroutine of its own, until ctx ends.
func (m *merger) serve(ctx context.Context, listener net.Listener, limit int) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections errgroup.Group
	connections.SetLimit(limit)
	warn := sync.OnceFunc(func() { m.console.say("%d connections are open; more must wait until one closes", limit) })
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return connections.Wait()
		} else if err != nil {
			m.console.say("%v", err) // such as too many open files, which passes
			time.Sleep(time.Second)
			continue
		}
		if read := func() error { m.addConnection(ctx, conn); return nil }; !connections.TryGo(read) {
			warn()
			connections.Go(read)
		}
	}
}

func (m *merger) addConnection(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now().Add(readGrace)) })()
	name := "connection from " + conn.RemoteAddr().String()
	if err := m.add(ctx, input{Reader: conn, name: name, connection: true}); err != nil {
		m.console.say("%s: %v", name, err)
	}
}

// onLoopback completes an address that has no host.
func onLoopback(address string) string {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}
