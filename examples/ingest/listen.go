package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"
)

// These bound the memory of the connections. One that finds a limit reached waits, and loses nothing.
const (
	maxConnections = 8192
	shortLine      = 16 << 10  // what each may hold of a line
	longLineMemory = 256 << 20 // for longer lines, each of which counts as a whole chunk
)

// serve reads each connection on a goroutine of its own, until ctx ends.
func (m *merger) serve(ctx context.Context, listener net.Listener) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var connections sync.WaitGroup
	defer connections.Wait()
	var warning sync.Once
	for {
		if len(m.connections) == cap(m.connections) {
			warning.Do(func() { m.console.say("%d connections are open; more must wait until one closes", cap(m.connections)) })
		}
		m.connections <- struct{}{} // when ctx ends, so do those that hold the tokens
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			<-m.connections
			m.console.say("%v", err) // such as too many open files, which passes
			sleep(ctx, time.Second)
			continue
		}
		connections.Go(func() {
			m.addConnection(ctx, conn)
			<-m.connections
		})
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

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
