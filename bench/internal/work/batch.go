package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// A Move is the kind of command in a Batch.
type Move string

// The moves. The host's side of a transfer is pinned.
const (
	QueuedUpload   Move = "upload"
	QueuedDownload Move = "download"
	CopyWithin     Move = "within the device"
	CopyToPeer     Move = "to the peer"
	CopyFromPeer   Move = "from the peer"
	KernelRead     Move = "read"
	KernelWrite    Move = "write"
	KernelCopy     Move = "copy"
)

// SmallestBatch is the least size at which a Batch's commands write overlapping memory, which keeps them in order.
const SmallestBatch = 2 * 4 * shift

const (
	// Each command writes this many words further on than the last, so that each leaves a mark to check.
	shift = 64
	// As in read_memory: 16 vectors of 4 words.
	fetches, vector = 16, 4
)

// A Batch queues commands of one size back to back, with new data each time, and checks their work on the host.
type Batch struct {
	rig      *Rig
	load     *Load
	words    int
	commands int
	src, dst *clmem.Buffer[uint32]
	peer     *clmem.Buffer[uint32] // nil without a second device
	host     []uint32              // pinned
	seed     uint32
	byDevice map[Move]bool // in the last run
}

// Batch allocates for commands of size bytes, a multiple of 4 and at least SmallestBatch. peer may be nil.
func (r *Rig) Batch(size int, load *Load, peer *clmem.Device) (*Batch, error) {
	b := &Batch{rig: r, load: load, byDevice: map[Move]bool{}, words: size / 4, commands: 1 + min(max(8<<20/size, 2), 16)}
	room := b.words + b.commands*shift
	var errs [4]error
	var pinned *clmem.Pinned[uint32]
	b.src, errs[0] = clmem.New[uint32](r.Device, b.words)
	b.dst, errs[1] = clmem.New[uint32](r.Device, room)
	pinned, errs[2] = clmem.NewPinned[uint32](r.Device, room)
	if peer != nil {
		b.peer, errs[3] = clmem.New[uint32](peer, room)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	b.host = pinned.Data()
	return b, nil
}

// A Timing is one run of a Batch.
type Timing struct {
	Rate     float64       // bytes a second; KernelCopy counts each byte twice, as read and as written, and the others once
	Elapsed  time.Duration // from Start to Done
	ByDevice bool          // the device's clock gave the time, and not the host's
	Covered  float64       // the share of the commands' time in which the Load's kernel ran
}

// A script is what a Batch does for one Move.
type script struct {
	before  []flow.Command            // put new data at the source
	command func(at int) flow.Command // writes from that word onwards
	result  *clmem.Buffer[uint32]     // where it writes; nil for the host
	words   int                       // that it writes
	want    func(i int) uint32
	bytes   int // that count for each command
}

func (b *Batch) script(move Move) script {
	b.seed++
	kernel, n := b.rig.prog.Kernel, b.words
	s := script{
		before: []flow.Command{kernel("generate").Each(n).With(b.src, b.seed)},
		result: b.dst, words: n, bytes: 4 * n,
		want: func(i int) uint32 { return word(i, b.seed) },
	}
	switch move {
	case QueuedUpload:
		for i := range n {
			b.host[i] = word(i, b.seed)
		}
		s.before = nil
		s.command = func(at int) flow.Command { return flow.Write(b.dst.Slice(at, at+n), b.host[:n]) }
	case QueuedDownload:
		s.result = nil
		s.command = func(at int) flow.Command { return flow.Read(b.host[at:at+n], b.src) }
	case CopyWithin:
		s.command = func(at int) flow.Command { return flow.Copy(b.dst.Slice(at, at+n), b.src) }
	case CopyToPeer:
		s.result = b.peer
		s.command = func(at int) flow.Command { return flow.Copy(b.peer.Slice(at, at+n), b.src) }
	case CopyFromPeer:
		s.before = append(s.before, flow.Copy(b.peer.Slice(0, n), b.src))
		s.command = func(at int) flow.Command { return flow.Copy(b.dst.Slice(at, at+n), b.peer.Slice(0, n)) }
	case KernelRead:
		items := n / (fetches * vector)
		s.words, s.bytes = items, 4*items*fetches*vector
		s.command = func(at int) flow.Command { return kernel("read_memory").Each(items).With(b.src, b.dst, at, items) }
		s.want = func(i int) uint32 { return fetchedSum(i, items, b.seed) }
	case KernelWrite:
		s.before = nil
		s.words, s.bytes = n/vector*vector, 4*(n/vector*vector)
		s.command = func(at int) flow.Command { return kernel("write_memory").Each(n/vector).With(b.dst, at/vector, b.seed) }
	case KernelCopy:
		s.words, s.bytes = n/vector*vector, 2*4*(n/vector*vector)
		s.command = func(at int) flow.Command { return kernel("copy_memory").Each(n/vector).With(b.src, b.dst, at/vector) }
	}
	return s
}

// fetchedSum is what item i of read_memory writes.
func fetchedSum(i, items int, seed uint32) (sum uint32) {
	for fetch := range fetches {
		for component := range vector {
			sum += word((i+fetch*items)*vector+component, seed)
		}
	}
	return sum
}

// Time runs the batch once. The Load runs beside it for about loadFor, unless that is 0.
func (b *Batch) Time(ctx context.Context, move Move, loadFor time.Duration) (Timing, error) {
	s := b.script(move)
	timing, err := b.run(ctx, s, loadFor, b.byDevice[move])
	b.byDevice[move] = timing.ByDevice
	if err == nil {
		err = b.verify(ctx, s)
	}
	if err != nil {
		return Timing{}, fmt.Errorf("a batch of %d bytes each, %s: %w", 4*b.words, move, err)
	}
	return timing, nil
}

// run holds the commands back only if the device is known to time them, since the host's clock would count the wait.
func (b *Batch) run(ctx context.Context, s script, loadFor time.Duration, byDevice bool) (Timing, error) {
	if err := flow.Run(ctx, s.before...); err != nil {
		return Timing{}, err
	}
	cmds := make([]flow.Command, b.commands)
	for i := range cmds {
		cmds[i] = s.command(i * shift)
	}
	var trace flow.Trace
	traced := flow.WithTrace(ctx, &trace)
	timed := Timed(func() error { return flow.Run(traced, cmds...) })
	if loadFor > 0 {
		timed = b.load.during(ctx, traced, loadFor, timed)
	} else if byDevice {
		timed = b.load.holding(ctx, b.src, b.dst, timed)
	}
	elapsed, err := timed()
	if err != nil {
		return Timing{}, err
	}
	spans := trace.Spans()
	spans = spans[len(spans)-b.commands:] // the load's come first
	timing := timingOf(spans, elapsed, s.bytes)
	timing.Elapsed = elapsed
	timing.Covered = hiddenShare(spans, trace.Lanes())
	return timing, nil
}

// timingOf starts the device's clock at the end of the first
// command, so that the gaps between commands count and the latency does not.
// The host may see several ends at once, so its clock times the whole job instead.
func timingOf(spans []flow.Span, onHost time.Duration, bytes int) Timing {
	onDevice := spans[len(spans)-1].End - spans[0].End
	byDevice := onDevice > 0
	for _, s := range spans {
		byDevice = byDevice && s.Device != "" && !s.Estimated
	}
	if byDevice {
		return Timing{Rate: float64(len(spans)-1) * float64(bytes) / onDevice.Seconds(), ByDevice: true}
	}
	return Timing{Rate: float64(len(spans)) * float64(bytes) / max(onHost, 1).Seconds()}
}

// hiddenShare is the share of the time of the spans' lanes that was hidden behind other lanes.
func hiddenShare(spans []flow.Span, lanes []flow.Lane) float64 {
	var busy, hidden time.Duration
	for _, lane := range lanes {
		if slices.ContainsFunc(spans, func(s flow.Span) bool { return s.Device == lane.Device && s.Lane == lane.Name }) {
			busy += lane.Busy
			hidden += lane.Hidden
		}
	}
	return float64(hidden) / float64(max(busy, 1))
}

// verify checks all that the last command wrote, and what is left of each of the others.
func (b *Batch) verify(ctx context.Context, s script) error {
	last := b.commands - 1
	if s.result != nil {
		end := last*shift + s.words
		if err := flow.Run(ctx, flow.Read(b.host[:end], s.result.Slice(0, end))); err != nil {
			return err
		}
	}
	for command := range b.commands {
		got := b.host[command*shift:][:s.words]
		if command < last {
			got = got[:min(shift, len(got))]
		}
		for i := range got {
			if want := s.want(i); got[i] != want {
				return fmt.Errorf("%w: word %d of command %d is %d, want %d", ErrWrong, i, command, got[i], want)
			}
		}
	}
	return nil
}
