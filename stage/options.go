package stage

import (
	"slices"

	"github.com/clflow/clflow/clmem"
)

// maxDepth keeps a pipeline's mappings well within what a device allows.
const maxDepth = 4096

// An Option configures a [Pipeline].
type Option func(*Pipeline)

// Depth sets how many chunks, from 1 to 4096, may be in flight on each device: from the moment a source
// starts to fill one until the last sink has finished with it. Each stream has that many buffers. The default
// lets every stage work at once: 2, and 1 for each worker of a Go stage, and for each of up to three phases 1 where the
// device shares memory with the host and 3 elsewhere. Behind a [Merge], each source has so many chunks.
func Depth(n int) Option {
	return func(p *Pipeline) {
		if n < 1 || n > maxDepth {
			p.Refuse("Depth(%d): the depth must be from 1 to %d", n, maxDepth)
			return
		}
		p.depth = n
	}
}

// Also adds devices. Each chunk goes to a device that has a free slot, so a faster one takes more,
// and sinks still get the chunks in order. Programs and buffers belong to one device, so steps choose theirs by
// [Chunk.Device].
//
// Such a buffer sees only its device's chunks, but a [State] and the history of [Windows] move from device to device.
// [Emit], an ops.Table and agg.Group are refused. A slow device is given fewer chunks at a time, since the others run
// out of slots while it has the oldest. A lost device ends the run with clmem.ErrDeviceLost, after the chunks before
// its own have been delivered.
func Also(devices ...*clmem.Device) Option {
	return func(p *Pipeline) {
		for _, dev := range devices {
			p.addDevice(dev)
		}
	}
}

func (p *Pipeline) addDevice(dev *clmem.Device) {
	switch {
	case dev == nil:
		p.Refuse("the device is nil")
	case slices.Contains(p.devices, dev):
		p.Refuse("device %s is given twice", dev.Info().Name)
	default:
		p.devices = append(p.devices, dev)
	}
}

// Progress has fn called with the figures so far ten times a second, and with the final ones before
// Run returns. The calls come one at a time and do not hold up the chunks.
func Progress(fn func(Stats)) Option {
	return func(p *Pipeline) { p.progress = fn }
}

// OnError has fn decide what follows the failure or panic of a step, a Go stage or a sink. The calls
// come one at a time, in the order of the chunks, and later chunks wait for the answer.
//
// If fn returns an error, the run ends with that. If it returns nil the chunk is dropped: it goes to no
// further stage, [Pipeline.AfterSinks] is told, and the run goes on. The chunk keeps its Seq, and still
// counts in the steps that it passed.
//
// Lasting damage ends the run without a call: a lost device, a cancellation, an error of a source,
// a [flow.BuildError], a buffer in two phases, a failed chunk that has no input or has the header of FormatCSV, and
// reading state or history that an earlier chunk spoiled.
//
// All of the chunk is dropped, with its good elements. To lose only a bad record, use [OnReject].
func OnError(fn func(c *Chunk, err error) error) Option {
	return func(p *Pipeline) {
		p.onError = fn
		if fn == nil {
			p.Refuse("OnError: the function is nil")
		}
	}
}

// configure applies options of any kind.
func configure[T any, O ~func(*T)](p *Pipeline, owner string, target *T, opts []O) {
	for i, opt := range opts {
		if opt == nil {
			p.Refuse("%s: option %d is nil", owner, i+1)
		} else {
			opt(target)
		}
	}
}
