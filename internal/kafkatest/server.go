// Package kafkatest gives tests a Kafka broker: franz-go's kfake, in a process of its own, on loopback, with a port and a store of its own.
// That process is the test binary, run again.
//
// If the environment variable CLFLOW_KAFKA names brokers, as in "localhost:9092,localhost:9093", tests use those instead.
package kafkatest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

const (
	brokersVariable = "CLFLOW_KAFKA"
	// These make a test binary a server.
	storeVariable = "CLFLOW_KAFKATEST_STORE"
	addrVariable  = "CLFLOW_KAFKATEST_ADDR"
)

func init() {
	store := os.Getenv(storeVariable)
	if store == "" {
		return
	}
	if err := serve(os.Getenv(addrVariable), store); err != nil {
		log.Fatal("kafkatest: ", err)
	}
	os.Exit(0)
}

// serve prints its address, and returns when its standard input ends, as it does however the parent dies.
func serve(addr, store string) error {
	cluster, err := kfake.NewCluster(
		kfake.NumBrokers(1), kfake.DataDir(store), kfake.SyncWrites(), kfake.GroupMinSessionTimeout(100*time.Millisecond),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, addr) }),
	)
	if err != nil {
		return err
	}
	defer cluster.Close()
	fmt.Println(cluster.ListenAddrs()[0])
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// A server is such a process.
type server struct {
	addr, store string
	cmd         *exec.Cmd // nil while it is down
	stdin       io.Closer
}

// start returns once the server listens.
func (s *server) start() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program)
	cmd.Env = append(os.Environ(), storeVariable+"="+s.store, addrVariable+"="+s.addr)
	cmd.Stderr = os.Stderr
	s.stdin, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	addr, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		s.kill()
		return fmt.Errorf("the broker did not start: %w", err)
	}
	s.addr = strings.TrimSpace(addr)
	return nil
}

func (s *server) stop() error {
	cmd := s.cmd
	s.cmd = nil
	return errors.Join(s.stdin.Close(), cmd.Wait())
}

func (s *server) kill() {
	if s.cmd == nil {
		return
	}
	_ = s.cmd.Process.Kill() // it may have died already
	_ = s.cmd.Wait()         // its status after a signal says nothing
	s.cmd = nil
}
