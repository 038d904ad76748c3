package natstest

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

const (
	answerWait = 3 * time.Second  // for a cluster's answer, before it is asked again
	formWait   = 15 * time.Second // for a new cluster to elect a leader and know its nodes
)

// NewCluster starts servers that replicate each stream and consumer. One alone is as from New.
func NewCluster(t testing.TB, nodes int) *Broker {
	t.Helper()
	if nodes == 1 {
		return New(t)
	}
	// On a busy machine, a new cluster of 2.10 may never get all its nodes as peers. No test is about that.
	const tries = 4
	for range tries {
		b := startCluster(t, nodes)
		if b.forms() {
			return b
		}
		t.Log("the cluster did not form; starting another")
		b.JS.Conn().Close()
		for _, node := range b.Nodes {
			node.Kill()
		}
	}
	t.Fatalf("no cluster formed in %d tries", tries)
	return nil
}

// forms reports whether the cluster soon takes a stream with a replica on every node.
func (b *Broker) forms() bool {
	probe := natsjs.StreamConfig{Name: "probe", Replicas: len(b.Nodes)}
	for end := time.Now().Add(formWait); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.t.Context(), answerWait)
		_, err := b.JS.CreateOrUpdateStream(ctx, probe)
		cancel()
		if err == nil {
			return true
		}
	}
	return false
}

func startCluster(t testing.TB, nodes int) *Broker {
	t.Helper()
	addresses := freeAddresses(t, nodes)
	routes := `"nats://` + strings.Join(addresses, `", "nats://`) + `"`
	configs := make([]string, nodes)
	for i, address := range addresses {
		configs[i] = fmt.Sprintf("server_name: node%d\ncluster: {name: test, listen: %q, routes: [%s]}\n", i, address, routes)
	}
	return Configured(t, configs...)
}

// freeAddresses is needed because each node must know the others' ports before any has started.
func freeAddresses(t testing.TB, n int) (addresses []string) {
	t.Helper()
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// UntilReplicated waits until each stream has a leader, and every replica has caught up with it.
func (b *Broker) UntilReplicated(streams ...string) {
	b.t.Helper()
	for _, stream := range streams {
		b.Until("stream "+stream+" is replicated", func() bool {
			info := b.stream(stream).CachedInfo()
			c := info.Cluster
			return info.Config.Replicas == 1 || c != nil && c.Leader != "" && len(c.Replicas) == info.Config.Replicas-1 &&
				!slices.ContainsFunc(c.Replicas, func(peer *natsjs.PeerInfo) bool { return !peer.Current || peer.Offline })
		})
	}
}

// ask makes a request. It asks a cluster until it succeeds, since one that is electing a leader
// answers with errors of many kinds, or not at all.
func ask[T any](b *Broker, request func(context.Context) (T, error)) T {
	b.t.Helper()
	if len(b.Nodes) == 1 {
		answer, err := request(b.ctx)
		b.check(err)
		return answer
	}
	for ; ; time.Sleep(100 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(b.t.Context(), answerWait)
		answer, err := request(ctx)
		cancel()
		if err == nil || b.ctx.Err() != nil {
			b.check(err)
			return answer
		}
	}
}

// Leader returns the node that leads a stream.
func (b *Broker) Leader(stream string) *Server {
	b.t.Helper()
	return b.leaderOf(func() *natsjs.ClusterInfo { return b.stream(stream).CachedInfo().Cluster })
}

// ConsumerNode returns the node that leads a stream's only consumer.
func (b *Broker) ConsumerNode(stream string) *Server {
	b.t.Helper()
	return b.leaderOf(func() (cluster *natsjs.ClusterInfo) {
		for consumer := range b.stream(stream).ListConsumers(b.ctx).Info() {
			cluster = consumer.Cluster
		}
		return cluster
	})
}

func (b *Broker) leaderOf(group func() *natsjs.ClusterInfo) (leader *Server) {
	b.t.Helper()
	if len(b.Nodes) == 1 {
		return b.Server
	}
	b.Until("there is a leader", func() bool {
		cluster := group()
		for i, node := range b.Nodes {
			if cluster != nil && cluster.Leader == fmt.Sprint("node", i) {
				leader = node
			}
		}
		return leader != nil
	})
	return leader
}
