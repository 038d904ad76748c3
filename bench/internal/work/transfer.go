package work

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clflow/clflow/clmem"
	"github.com/clflow/clflow/flow"
)

// Memory is the host's side of a transfer.
type Memory string

// The kinds of host memory.
const (
	Pageable Memory = "pageable" // a Go slice
	Pinned   Memory = "pinned"   // clmem.NewPinned
	Mapped   Memory = "mapped"   // a mapping of the buffer itself
)

// Direction is which way a transfer goes.
type Direction string

// The directions. Both is an upload and a download at once, on two buffers.
const (
	Upload   Direction = "upload"
	Download Direction = "download"
	Both     Direction = "both"
)

// Transfers moves data of one size between the host and the device. Every
// transfer has new data, which a kernel then checks.
type Transfers struct {
	in, out, wrong  *clmem.Buffer[uint32]
	pageable        []uint32 // the first half is sent and the second received; so for pinned
	pinned          *clmem.Pinned[uint32]
	generate, check flow.Kernel
	seed            uint32
}

// Transfers allocates for transfers of size bytes, a multiple of 4.
func (r *Rig) Transfers(size int) (*Transfers, error) {
	words := size / 4
	t := &Transfers{pageable: make([]uint32, 2*words)}
	var errs [4]error
	t.in, errs[0] = clmem.New[uint32](r.Device, words)
	t.out, errs[1] = clmem.New[uint32](r.Device, words)
	t.wrong, errs[2] = clmem.New[uint32](r.Device, 1)
	t.pinned, errs[3] = clmem.NewPinned[uint32](r.Device, 2*words)
	t.generate, t.check = r.prog.Kernel("generate").Each(words), r.prog.Kernel("check").Each(words)
	return t, errors.Join(errs[:]...)
}

// Close frees the memory.
func (t *Transfers) Close() error {
	return errors.Join(t.in.Close(), t.out.Close(), t.wrong.Close(), t.pinned.Close())
}

func word(i int, seed uint32) uint32 { return (uint32(i) + seed) * 2654435761 }

// Trial times one transfer from Start to Done. For Mapped it times the map and
// the unmap, and not the host's use of the slice.
func (t *Transfers) Trial(ctx context.Context, memory Memory, direction Direction) Trial {
	host, move := t.pageable, t.copying
	switch memory {
	case Pinned:
		host = t.pinned.Data()
	case Mapped:
		move = t.mapping
	}
	var sent, received []uint32 // empty for a direction that is not taken
	if direction != Download {
		sent = host[:len(host)/2]
	}
	if direction != Upload {
		received = host[len(host)/2:]
	}
	return func() (time.Duration, error) {
		t.seed += 2
		for i := range sent {
			sent[i] = word(i, t.seed)
		}
		if received != nil {
			if err := flow.Run(ctx, t.generate.With(t.out, t.seed+1)); err != nil {
				return 0, err
			}
		}
		elapsed, err := move(ctx, sent, received)
		if err == nil {
			err = t.verify(ctx, sent, received)
		}
		if err != nil {
			return 0, fmt.Errorf("%s %s of %d bytes: %w", memory, direction, 4*t.in.Len(), err)
		}
		return elapsed, nil
	}
}

// verify has a kernel check what was sent, and then what was received.
func (t *Transfers) verify(ctx context.Context, sent, received []uint32) error {
	cmds := []flow.Command{flow.Fill(t.wrong, 0)}
	if sent != nil {
		cmds = append(cmds, t.check.With(t.in, t.seed, t.wrong))
	}
	if received != nil {
		cmds = append(cmds, flow.Write(t.in, received), t.check.With(t.in, t.seed+1, t.wrong))
	}
	wrong := make([]uint32, 1)
	if err := flow.Run(ctx, append(cmds, flow.Read(wrong, t.wrong))...); err != nil {
		return err
	}
	if wrong[0] > 0 {
		return fmt.Errorf("%w: %d words differ", ErrWrong, wrong[0])
	}
	return nil
}

func (t *Transfers) copying(ctx context.Context, sent, received []uint32) (time.Duration, error) {
	var cmds []flow.Command
	if sent != nil {
		cmds = append(cmds, flow.Write(t.in, sent))
	}
	if received != nil {
		cmds = append(cmds, flow.Read(received, t.out))
	}
	start := time.Now()
	err := flow.Run(ctx, cmds...)
	return time.Since(start), err
}

// mapping lets the two directions overlap: a discrete device takes the data at
// the unmap, and gives it at the map.
func (t *Transfers) mapping(ctx context.Context, sent, received []uint32) (time.Duration, error) {
	var jobs []*flow.Job
	var using time.Duration
	// lend returns once the unmap has been asked for, not once it is done.
	lend := func(b *clmem.Buffer[uint32], mode flow.MapMode, use func([]uint32)) error {
		ready := make(chan *flow.Mapping[uint32], 1)
		job, err := flow.Start(ctx, flow.MapTo(b, mode, ready))
		if err != nil {
			return err
		}
		jobs = append(jobs, job)
		select {
		case m := <-ready:
			defer m.Unmap()
			data, err := m.Claim()
			if err != nil {
				return err
			}
			start := time.Now()
			use(data)
			using += time.Since(start)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}

	start := time.Now()
	var err error
	if sent != nil {
		err = lend(t.in, flow.ForOverwrite, func(data []uint32) { copy(data, sent) })
	}
	if received != nil && err == nil {
		err = lend(t.out, flow.ForRead, func(data []uint32) {
			// Otherwise the upload could finish while the clock is stopped.
			if sent != nil {
				waiting := time.Now()
				<-jobs[0].Done()
				using -= time.Since(waiting)
			}
			copy(received, data)
		})
	}
	for _, job := range jobs {
		err = errors.Join(err, job.Wait(ctx))
	}
	return time.Since(start) - using, err
}
