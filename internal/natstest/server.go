// Package natstest runs real nats-servers for tests, on loopback, with ports and stores of their own.
// The program is the first nats-server in PATH.
package natstest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const startWait = time.Minute

// A Server is a process with JetStream. Its methods are for one goroutine at a time.
type Server struct {
	port, store string
	kill        context.CancelFunc
	cmd         *exec.Cmd
	logEnded    chan struct{}
}

// Start returns once the server is ready. The caller closes it.
func Start() (*Server, error) { return start("") }

// start takes the text of a configuration file.
func start(config string) (*Server, error) {
	store, err := os.MkdirTemp("", "natstest")
	if err != nil {
		return nil, err
	}
	s := &Server{port: "-1", store: store} // the server picks a port
	err = os.WriteFile(s.configFile(), []byte("host: 127.0.0.1\n"+config), 0o600)
	if err == nil {
		err = s.Resume()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) configFile() string { return filepath.Join(s.store, "server.conf") }

// URL is where the server listens, also after Resume.
func (s *Server) URL() string { return "nats://127.0.0.1:" + s.port }

// Pid returns the running server's process ID.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// Resume starts a stopped server again, with the same port and store.
func (s *Server) Resume() error {
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program = "/usr/sbin/nats-server" // Debian's, outside an ordinary user's PATH
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "--jetstream", "--config", s.configFile(), "--port", s.port, "--store_dir", s.store)
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return fmt.Errorf("%w (make test installs nats-server)", err)
	}
	s.kill = kill
	s.cmd = cmd
	s.logEnded = make(chan struct{})
	defer time.AfterFunc(startWait, kill).Stop()

	lines := bufio.NewScanner(log)
	var said strings.Builder
	ready := false
	for !ready && lines.Scan() {
		fmt.Fprintln(&said, lines.Text())
		if _, port, ok := strings.Cut(lines.Text(), "client connections on 127.0.0.1:"); ok {
			s.port = port
		}
		ready = strings.HasSuffix(lines.Text(), "Server is ready")
	}
	go func() {
		defer close(s.logEnded)
		for lines.Scan() { // or the server would block on a full pipe
		}
	}()
	if !ready {
		return fmt.Errorf("nats-server did not start:\n%s", &said)
	}
	return nil
}

// Stop shuts the server down, and keeps its store.
func (s *Server) Stop() {
	if s.cmd == nil {
		return
	}
	if err := s.cmd.Process.Signal(os.Interrupt); err != nil {
		s.kill()
	}
	defer s.kill()
	defer time.AfterFunc(startWait, s.kill).Stop()
	<-s.logEnded
	_ = s.cmd.Wait() // its status after a signal says nothing
	s.cmd = nil
}

// Kill ends the server with no warning, and keeps its store.
func (s *Server) Kill() {
	if s.cmd != nil {
		s.kill()
	}
	s.Stop()
}

// Close ends the server and removes its store.
func (s *Server) Close() error {
	s.Kill()
	return os.RemoveAll(s.store)
}
