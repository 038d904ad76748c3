package flow_test

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// growthCases has one entry for each loop over holds, spans, spoiled bytes, sub-buffers or live buffers.
var growthCases = func() map[string]func(*growth) {
	cases := map[string]func(*growth){}
	for _, more := range []map[string]func(*growth){mappingGrowth, failureGrowth, memoryGrowth, graphGrowth} {
		maps.Copy(cases, more)
	}
	for name, pattern := range accessPatterns {
		cases["held/"+name] = func(g *growth) { gate, cmds := pattern(g); g.held(gate, cmds...) }
		cases["queued/"+name] = func(g *growth) { gate, cmds := pattern(g); g.queued(gate, cmds...) }
	}
	return cases
}()

type commands = []flow.Command

// Each of accessPatterns returns commands that all depend on one buffer.
var accessPatterns = map[string]func(*growth) (*clmem.Buffer[uint32], []commands){
	"OneChain": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		b := g.buffer(1)
		return b, []commands{times(g, func(int) flow.Command { return flow.Fill(b, 1) })}
	},
	"ReadersThenWriters": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		b, host := g.buffer(1), make([]uint32, g.n)
		return b, []commands{
			times(g, func(i int) flow.Command { return flow.Read(host[i:i+1], b) }),
			times(g, func(int) flow.Command { return flow.Fill(b, 1) }),
		}
	},
	"WriteRectOfEachColumn": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		b, host := g.matrix(g.n, 4), make([]uint32, 4*g.n)
		return b, []commands{times(g, func(x int) flow.Command { return flow.WriteRect(column(b, x), host, g.hostColumn(x)) })}
	},
	"ReadRectOfEachColumn": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		b, host := g.matrix(g.n, 4), make([]uint32, 4*g.n)
		return b, []commands{times(g, func(x int) flow.Command { return flow.ReadRect(host, column(b, x), g.hostColumn(x)) })}
	},
	"SubWritersThenParentReaders": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		parent := g.buffer(g.n)
		return parent, []commands{g.fillEach(g.subs(parent)), g.copyToEach(parent)}
	},
	"ParentReadersThenSubWriters": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		parent := g.buffer(g.n)
		return parent, []commands{g.copyToEach(parent), g.fillEach(g.subs(parent))}
	},
	"SubWritersBetweenParentReaders": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		parent := g.buffer(g.n)
		fills, copies := g.fillEach(g.subs(parent)), g.copyToEach(parent)
		return parent, times(g, func(i int) commands { return commands{fills[i], copies[i]} })
	},
	"NarrowDownloadsThenWideUploads": func(g *growth) (*clmem.Buffer[uint32], []commands) {
		src, dst, host := g.buffer(1), g.buffer(g.n), make([]uint32, g.n)
		return src, []commands{
			times(g, func(i int) flow.Command { return flow.Read(host[i:i+1], src) }),
			times(g, func(int) flow.Command { return flow.Write(dst, host) }),
		}
	},
}

func (g *growth) hostColumn(x int) flow.HostRect {
	return flow.HostRect{Origin: [3]int{x, 0, 0}, RowPitch: g.n}
}

func (g *growth) fillEach(buffers []*clmem.Buffer[uint32]) commands {
	return times(g, func(i int) flow.Command { return flow.Fill(buffers[i], 1) })
}

func (g *growth) copyToEach(src *clmem.Buffer[uint32]) commands {
	return times(g, func(int) flow.Command { return flow.Copy(g.buffer(1), src.Slice(0, 1)) })
}

// claimEach returns the data of n mappings, and what unmaps them.
func (g *growth) claimEach(region func(i int) clmem.Region[uint32]) (data [][]uint32, unmapAll func()) {
	data = make([][]uint32, g.n)
	unmaps := times(g, func(i int) (unmap func()) {
		data[i], unmap = g.claim(region(i), flow.ForRead)
		return unmap
	})
	return data, func() {
		for _, unmap := range unmaps {
			unmap()
		}
	}
}

var mappingGrowth = map[string]func(*growth){
	"mapping/WritesFromOneBehindAnother": func(g *growth) {
		data, unmap := g.claim(g.buffer(1), flow.ForRead)
		defer unmap()
		dst := g.buffer(1)
		g.held(dst, times(g, func(int) flow.Command { return flow.Write(dst, data) }))
	},
	"mapping/WritesFromOneWithManyBehindIt": func(g *growth) {
		src, dst := g.buffer(1), g.buffer(1)
		data, unmapSrc := g.claim(src, flow.ForRead)
		_, unmapDst := g.claim(dst, flow.ForUpdate)
		g.blocked(func() { unmapDst(); unmapSrc() }, []commands{
			times(g, func(int) flow.Command { return flow.Fill(src, 1) }),
			times(g, func(int) flow.Command { return flow.Write(dst, data) }),
		})
	},
	"mapping/OneHeldJobWritesFromMany": func(g *growth) {
		dst := g.buffer(1)
		data, unmapAll := g.claimEach(func(int) clmem.Region[uint32] { return g.buffer(1) })
		defer unmapAll()
		g.held(dst, commands{flow.Group("", times(g, func(i int) flow.Command { return flow.Write(dst, data[i]) })...)})
	},
	"mapping/WritesFromOneOfManyAtOneAddress": func(g *growth) {
		g.n /= 10 // each write borrows every mapping
		src, dst := g.buffer(1), g.buffer(1)
		data, unmapAll := g.claimEach(func(int) clmem.Region[uint32] { return src })
		defer unmapAll()
		g.begin()
		for _, slice := range data {
			g.check(flow.Run(g.ctx, flow.Write(dst, slice)))
		}
	},
	"mapping/OverlappingSlicesClaimed": func(g *growth) {
		b := g.buffer(2 * g.n)
		g.begin()
		_, unmapAll := g.claimEach(func(i int) clmem.Region[uint32] { return b.Slice(i, i+g.n) })
		g.peak()
		unmapAll()
	},
	"mapping/InLineAtMaxJobs": func(g *growth) {
		g.open(clmem.MaxJobs(1))
		b, mappings := g.buffer(1), make(chan *flow.Mapping[uint32], 1)
		_, unmap := g.claim(b, flow.ForUpdate)
		g.begin()
		g.startEach(times(g, func(int) flow.Command { return flow.MapTo(b, flow.ForUpdate, mappings) }))
		g.peak()
		for range g.n {
			unmap()
			m := <-mappings
			_, err := m.Claim()
			g.check(err)
			unmap = m.Unmap
			g.check(flow.Run(g.ctx, flow.Fill(g.buffer(1), 1)))
		}
		unmap()
		g.wait(nil)
	},
	"mapping/StartsBlockedByMaxJobs": func(g *growth) {
		g.open(clmem.MaxJobs(1))
		fill, errs := flow.Fill(g.buffer(1), 1), make([]error, g.n)
		g.begin()
		g.driver.paused.Lock()
		var starters sync.WaitGroup
		for i := range errs {
			starters.Go(func() { errs[i] = flow.Run(g.ctx, fill) })
			runtime.Gosched()
		}
		g.driver.paused.Unlock()
		starters.Wait()
		for _, err := range errs {
			g.check(err)
		}
	},
}

// cancelled measures n jobs that are dropped while they wait for a mapping of gate.
func (g *growth) cancelled(gate clmem.Region[uint32], cmd func(i int) flow.Command) {
	_, unmap := g.claim(gate, flow.ForUpdate)
	defer unmap()
	cmds := times(g, cmd)
	g.begin()
	for _, cmd := range cmds {
		g.cancel(cmd)
	}
	g.peak()
	runtime.KeepAlive(cmds)
}

var failureGrowth = map[string]func(*growth){
	"cancelled/WritersBehindOneMapping": func(g *growth) {
		b := g.buffer(1)
		g.cancelled(b, func(int) flow.Command { return flow.Fill(b, 1) })
	},
	"cancelled/WritersAtMaxJobs": func(g *growth) {
		g.open(clmem.MaxJobs(1))
		b := g.buffer(1)
		g.cancelled(b, func(int) flow.Command { return flow.Fill(b, 1) })
	},
	"cancelled/DownloadsToOneSlice": func(g *growth) {
		b, host := g.buffer(1), make([]uint32, 1)
		g.cancelled(b, func(int) flow.Command { return flow.Read(host, b) })
	},
	"cancelled/DownloadsIntoAMapping": func(g *growth) {
		b := g.buffer(1)
		data, unmap := g.claim(g.buffer(g.n), flow.ForUpdate)
		defer unmap()
		g.cancelled(b, func(i int) flow.Command { return flow.Read(data[i:i+1], b) })
	},
	"cancelled/DownloadsOfColumns": func(g *growth) {
		b, host := g.matrix(g.n, 64), make([]uint32, 64*g.n)
		g.cancelled(b, func(x int) flow.Command { return flow.ReadRect(host, column(b, x), g.hostColumn(x)) })
	},
	"cancelled/NestedGroups": func(g *growth) {
		b := g.buffer(1)
		_, unmap := g.claim(b, flow.ForUpdate)
		defer unmap()
		nest := flow.Fill(b, 0)
		for range g.n {
			nest = flow.Group("level", nest, flow.Fill(b, 1))
		}
		g.begin()
		g.cancel(nest)
	},
	"cancelled/OneFillOfATallColumn": func(g *growth) { // ratios of 1 are right
		b := g.matrix(2, 100*g.n)
		_, unmap := g.claim(b.Slice(0, 1), flow.ForRead)
		g.begin()
		g.cancel(flow.Fill(column(b, 0), 1))
		unmap()
		g.expect(flow.Run(g.ctx, flow.Copy(column(b, 1), column(b, 0))), flow.ErrSpoiled)
		g.peak()
		runtime.KeepAlive(b)
	},
	"spoiled/ColumnsHealedByRows": func(g *growth) {
		b := g.matrix(g.n, g.n)
		spoiled := g.buffer(g.n)
		g.expect(flow.Run(g.ctx, failing(spoiled)), errBoom)
		g.begin()
		g.expect(flow.Run(g.ctx, times(g, func(x int) flow.Command { return flow.Copy(column(b, x), spoiled) })...), flow.ErrSpoiled)
		g.peak()
		g.check(flow.Run(g.ctx, times(g, func(y int) flow.Command { return flow.Fill(b.Slice(y*g.n, (y+1)*g.n), 1) })...))
		g.check(flow.Run(g.ctx, flow.Copy(spoiled, column(b, 0))))
	},
	"spoiled/NarrowThenWideDownloads": func(g *growth) {
		b, host := g.buffer(g.n), make([]uint32, g.n)
		g.expect(flow.Run(g.ctx, failing(b)), errBoom)
		graph := g.graph(
			times(g, func(i int) flow.Command { return flow.Read(host[i:i+1], b.Slice(0, 1)) }),
			times(g, func(int) flow.Command { return flow.Read(host, b) }))
		g.begin()
		g.expect(flow.Run(g.ctx, graph), flow.ErrSpoiled)
	},
	"spoiled/OneSliceByUnfinishedJobs": func(g *growth) {
		b, gate, host := g.buffer(1), g.buffer(1), make([]uint32, 1)
		g.expect(flow.Run(g.ctx, failing(b)), errBoom)
		_, unmap := g.claim(gate, flow.ForUpdate)
		g.begin()
		for range g.n {
			g.start(g.ctx, flow.Read(host, b), flow.Fill(gate, 1))
		}
		g.peak()
		unmap()
		g.wait(flow.ErrSpoiled)
	},
}

var memoryGrowth = map[string]func(*growth){
	"memory/ParentOfClosedSubsIsRead": func(g *growth) {
		parent, host := g.buffer(g.n), make([]uint32, 1)
		subs := g.subs(parent)
		g.check(flow.Run(g.ctx, g.fillEach(subs)...))
		for _, sub := range subs {
			g.check(sub.Close())
		}
		g.begin()
		for range g.n {
			g.check(flow.Run(g.ctx, flow.Read(host, parent.Slice(0, 1))))
		}
	},
	"memory/TempsOfQueuedJobs": func(g *growth) {
		sum, temp := g.buffer(1), clmem.Temp[uint32](g.dev, 1)
		g.queued(sum, slices.Repeat(commands{flow.Group("", flow.Fill(temp, 1), flow.Copy(sum, temp))}, g.n))
	},
	"memory/TempsOfStalledJobs": func(g *growth) {
		sum, temp := g.buffer(1), clmem.Temp[uint32](g.dev, 1)
		g.held(sum, slices.Repeat(commands{flow.Group("", flow.Fill(temp, 1), flow.Copy(sum, temp))}, g.n))
	},
	"memory/TempsWaitForTheBudget": func(g *growth) {
		g.open(clmem.MaxJobs(1<<20), clmem.Budget(12))
		sum, temp := g.buffer(1), clmem.Temp[uint32](g.dev, 2)
		visit := flow.MapFunc(temp, flow.ForOverwrite, func(context.Context, []uint32) error { return nil })
		g.queued(sum, slices.Repeat(commands{flow.Group("", visit, flow.Copy(sum, temp.Slice(0, 1)))}, g.n))
	},
	"memory/TempsWaitBehindFunctions": func(g *growth) {
		g.open(clmem.MaxJobs(1<<20), clmem.Budget(12))
		sum, temp := g.buffer(1), clmem.Temp[uint32](g.dev, 2)
		visit := flow.MapFunc(sum, flow.ForUpdate, func(context.Context, []uint32) error { return nil })
		g.queued(sum, slices.Repeat(commands{flow.Group("", flow.Fill(temp, 1), flow.Copy(sum, temp.Slice(0, 1)), visit)}, g.n))
	},
	"memory/OneJobWaitsForManyTemps": func(g *growth) {
		g.open(clmem.Budget(12))
		sum := g.buffer(1)
		visit := flow.MapFunc(sum, flow.ForUpdate, func(context.Context, []uint32) error { return nil })
		g.queued(sum, commands{flow.Group("", times(g, func(int) flow.Command {
			temp := clmem.Temp[uint32](g.dev, 2)
			return flow.Group("", visit, flow.Fill(temp, 1), flow.Copy(sum, temp.Slice(0, 1)))
		})...)})
	},
	"memory/OneJobHasManyTemps": func(g *growth) {
		sum := g.buffer(1)
		g.held(sum, commands{flow.Group("", times(g, func(int) flow.Command { return flow.Copy(clmem.Temp[uint32](g.dev, 1), sum) })...)})
	},
	"memory/SubsComeAndGo": func(g *growth) { // nothing should be kept
		parent := g.buffer(g.n)
		g.begin()
		for i := range g.n {
			sub, err := parent.Sub(i, i+1)
			g.check(err)
			g.check(flow.Run(g.ctx, flow.Fill(sub, 1)))
			g.check(sub.Close())
		}
		g.peak()
		runtime.KeepAlive(parent)
	},
	"memory/NewIsRefusedAmongLiveBuffers": func(g *growth) {
		g.open(clmem.Budget(4 * int64(g.n)))
		defer runtime.KeepAlive(g.buffers())
		g.begin()
		for range g.n / 40 {
			_, err := clmem.New[uint32](g.dev, 1)
			g.expect(err, clmem.ErrBudget)
		}
	},
	"memory/SlicesAreWrapped": func(g *growth) {
		host := make([]uint32, g.n)
		g.begin()
		wrapped := times(g, func(i int) *clmem.Buffer[uint32] {
			b, err := clmem.Wrap(g.dev, host[i:i+1])
			g.check(err)
			return b
		})
		g.peak()
		g.check(g.dev.Close())
		runtime.KeepAlive(wrapped)
	},
	"memory/DeviceClosesWithHeldJobs": func(g *growth) {
		b := g.buffer(1)
		g.start(g.ctx, flow.MapTo(b, flow.ForUpdate, make(chan *flow.Mapping[uint32], 1)))
		g.startEach(g.copyToEach(b))
		g.begin()
		g.check(g.dev.Close())
		g.wait(clmem.ErrClosed)
	},
	"memory/NativeUsesManyBuffers": func(g *growth) {
		uses := times(g, func(int) any { return flow.In(g.buffer(1)) })
		g.begin()
		graph := g.graph(commands{flow.Native("all", func(unsafe.Pointer, []flow.Mem) error { return nil }, uses...)})
		g.check(flow.Run(g.ctx, graph))
		g.check(graph.WriteDOT(io.Discard))
	},
}

// twoSweeps copies each of n buffers into one, and then back, so that each copy back has an implied predecessor n steps ago.
func (g *growth) twoSweeps() *flow.Graph {
	hub, buffers := g.buffer(1), g.buffers()
	in := times(g, func(i int) flow.Command { return flow.Copy(hub, buffers[i]) })
	return g.graph(in, times(g, func(i int) flow.Command { return flow.Copy(buffers[i], hub) }))
}

// subsJoinedThenRead writes n sub-buffers in a chain, and then reads their parent n times. Each read needs only the last write.
func (g *growth) subsJoinedThenRead() *flow.Graph {
	parent, src := g.buffer(g.n), g.buffer(1)
	subs := g.subs(parent)
	chain := times(g, func(i int) flow.Command { return flow.Group("", flow.Copy(subs[i], src), flow.Fill(src, 1)) })
	return g.graph(chain, g.copyToEach(parent))
}

// wideAndRandom has ten rounds of copies among n buffers. Its steps share few ancestors, which is the worst case of hazard.Reduce.
func (g *growth) wideAndRandom() *flow.Graph {
	buffers, random := g.buffers(), rand.New(rand.NewPCG(1, 1))
	rounds := make([]commands, 10)
	for r := range rounds {
		rounds[r] = times(g, func(i int) flow.Command { return flow.Copy(buffers[i], buffers[(i+1+random.IntN(g.n-1))%g.n]) })
	}
	return g.graph(rounds...)
}

func (g *growth) describe(graph *flow.Graph) {
	g.begin()
	if steps := graph.Steps(); len(steps) < g.n {
		g.Fatalf("%d steps", len(steps))
	}
	g.check(graph.WriteDOT(io.Discard))
}

func (g *growth) trace(graph *flow.Graph) {
	var trace flow.Trace
	g.begin()
	g.check(flow.Run(flow.WithTrace(g.ctx, &trace), graph))
	g.peak()
	if spans := trace.Spans(); len(spans) < g.n {
		g.Fatalf("%d spans", len(spans))
	}
	g.check(trace.WriteJSON(io.Discard))
	g.check(trace.WriteSVG(io.Discard))
}

func (g *growth) nest(name string, beside ...flow.Command) {
	cmd := flow.Fill(g.buffer(1), 1)
	g.begin()
	for range g.n {
		cmd = flow.Group(name, append(slices.Clip(beside), cmd)...)
	}
	g.peak()
	g.check(flow.Run(g.ctx, cmd))
}

func (g *growth) columnUploads() *flow.Graph {
	_, cmds := accessPatterns["WriteRectOfEachColumn"](g)
	return g.graph(cmds...)
}

var graphGrowth = map[string]func(*growth){
	"graph/TwoSweeps":             func(g *growth) { g.describe(g.twoSweeps()) },
	"graph/WriteRectOfEachColumn": func(g *growth) { g.describe(g.columnUploads()) },
	"trace/TwoSweeps":             func(g *growth) { g.trace(g.twoSweeps()) },
	"trace/WriteRectOfEachColumn": func(g *growth) { g.trace(g.columnUploads()) },
	"graph/SubsAreJoinedThenRead": func(g *growth) { g.describe(g.subsJoinedThenRead()) },
	"trace/SubsAreJoinedThenRead": func(g *growth) { g.trace(g.subsJoinedThenRead()) },
	"graph/WideAndRandom":         func(g *growth) { g.describe(g.wideAndRandom()) },
	"graph/NativeReadsAndWritesMany": func(g *growth) {
		buffers := g.buffers()
		uses := times(g, func(i int) any { return buffers[i] })
		g.describe(g.graph(g.fillEach(buffers), commands{flow.Native("all", func(unsafe.Pointer, []flow.Mem) error {
			return nil
		}, uses...)}))
	},
	"graph/NestedGroups":      func(g *growth) { g.nest("", flow.Fill(g.buffer(1), 1)) },
	"graph/NestedNamedGroups": func(g *growth) { g.nest("g") },
}
