package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/clflow/clflow/bench/internal/work"
	"github.com/clflow/clflow/internal/cl"
)

const bareSource = `kernel void add(global uint *sum, global const uint *a, global const uint *b) {
	size_t i = get_global_id(0);
	sum[i] += a[i] + b[i];
}`

const bareWords = 1024

// bareCalls makes the driver calls of one chain from Go with no engine at all, which tells the
// engine's cost from that of calling C. It leaves its handles to the end of its process.
func bareCalls(_ context.Context, rig *work.Rig, out figures) error {
	chain, err := newBareChain(rig.Device.Info().Name)
	if err != nil {
		return err
	}
	runs := uint32(0)
	samples, err := work.Repeat(budget, work.Timed(func() error {
		runs++
		return chain.run(chain.commands...)
	}))
	if err != nil {
		return err
	}
	out["bare1"] = samples.Median() * 1e6 / work.GraphCommands

	sum := make([]uint32, bareWords)
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&sum[0])
	if err := chain.run(cl.Command{Op: cl.OpRead, Src: chain.sum, Size: [3]int{4 * bareWords}, Host: unsafe.Pointer(&sum[0])}); err != nil {
		return err
	}
	if got, want := sum[bareWords-1], runs*chain.gain; got != want {
		return fmt.Errorf("%w: the sum is %d, want %d", work.ErrWrong, got, want)
	}
	return nil
}

type bareChain struct {
	driver   cl.Driver
	queue    cl.Queue
	sum      cl.Mem
	commands []cl.Command
	gain     uint32 // what one run adds to each word of sum
}

func newBareChain(deviceName string) (*bareChain, error) {
	driver, err := cl.Load()
	if err != nil {
		return nil, err
	}
	devices, err := driver.Devices()
	at := slices.IndexFunc(devices, func(d cl.DeviceInfo) bool { return d.Name == deviceName })
	if at < 0 {
		return nil, cmp.Or(err, errors.New("the device has gone"))
	}
	device := devices[at].Handle
	ctx, err := driver.CreateContext(device)
	if err != nil {
		return nil, err
	}
	queue, errQueue := driver.CreateQueue(ctx, device, false)
	program, _, errBuild := driver.Build(ctx, device, bareSource, "")
	if err := errors.Join(errQueue, errBuild); err != nil {
		return nil, err
	}
	kernels, err := driver.CreateKernels(program, device)
	if err != nil {
		return nil, err
	}
	var buffers [3]cl.Mem
	for i := range buffers {
		if buffers[i], err = driver.CreateBuffer(ctx, cl.BufferSpec{Size: 4 * bareWords}); err != nil {
			return nil, err
		}
		if err := driver.SetArg(kernels[0].Handle, i, 8, binary.NativeEndian.AppendUint64(nil, uint64(buffers[i]))); err != nil {
			return nil, err
		}
	}

	c := &bareChain{driver: driver, queue: queue, sum: buffers[0]}
	size := [3]int{4 * bareWords}
	for step := range uint32(work.GraphCommands) {
		c.commands = append(c.commands, [...]cl.Command{
			{Op: cl.OpFill, Dst: buffers[1], Size: size, Pattern: binary.NativeEndian.AppendUint32(nil, step)},
			{Op: cl.OpCopy, Dst: buffers[2], Src: buffers[1], Size: size},
			{Op: cl.OpKernel, Kernel: kernels[0].Handle, Range: &cl.Range{Rank: 1, Global: [3]int{bareWords}}},
		}[step%3])
		if step%3 == 2 {
			c.gain += 2 * (step - 2)
		}
	}
	return c, c.run(cl.Command{Op: cl.OpFill, Dst: c.sum, Size: size, Pattern: []byte{0}})
}

func (c *bareChain) run(commands ...cl.Command) error {
	for i := range commands {
		if _, err := c.driver.Enqueue(c.queue, &commands[i]); err != nil {
			return err
		}
	}
	return c.driver.Finish(c.queue)
}
