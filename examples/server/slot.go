package main

import (
	"context"
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

const (
	maxBatch = 8
	words    = 1024 // in a request's row of a buffer

	// The kernels idle for this long, to stand for larger ones.
	copyTime   = 200 * time.Microsecond
	kernelTime = 1500 * time.Microsecond
)

// A slot runs one batch at a time. With a stream of its own, that batch neither
// waits for nor times another's graph, and the stream never fills up.
type slot struct {
	device device
	stream *driver.Stream

	// The rows go from host to uploaded, and the graph takes them through work and back to host.
	host, uploaded, work []uint32
	// A graph's parameters are fixed, so the slow kernel needs one of its own.
	graph, slowGraph *driver.Graph
}

// newSlot returns a slot that the caller must close. The GPU should be idle.
func newSlot(c *driver.Context, dev device, p *profile.Profiler, name string) (*slot, error) {
	stream, err := c.NewStream(driver.Name(name))
	if err != nil {
		return nil, err
	}
	sl := &slot{device: dev, stream: stream}
	if err := sl.prepare(p); err != nil {
		return nil, errors.Join(err, sl.close())
	}
	return sl, nil
}

func (sl *slot) prepare(p *profile.Profiler) (err error) {
	for _, buffer := range []*[]uint32{&sl.host, &sl.uploaded, &sl.work} {
		if *buffer, err = sl.device.Alloc(maxBatch * words); err != nil {
			return err
		}
	}
	// A kernel's first launch can wait for the whole device, so it comes before any capture or request.
	if err := errors.Join(sl.device.Launch(sl.stream, sl.work, 0), sl.stream.Synchronize()); err != nil {
		return err
	}
	if sl.graph, err = sl.capture(p, kernelTime); err != nil {
		return err
	}
	sl.slowGraph, err = sl.capture(p, kernelTime+troubleTime)
	return err
}

// capture returns a graph of three stages. Each replay gives a record for each.
func (sl *slot) capture(p *profile.Profiler, incrementTime time.Duration) (*driver.Graph, error) {
	return sl.stream.Capture(func() error {
		span := p.Start(context.Background(), sl.stream, "unpack")
		errUnpack := sl.device.Copy(sl.stream, sl.work, sl.uploaded, copyTime)
		span = span.Next("increment")
		errIncrement := sl.device.Launch(sl.stream, sl.work, incrementTime)
		span = span.Next("download")
		errDownload := sl.device.Copy(sl.stream, sl.host, sl.work, copyTime)
		span.End()
		return errors.Join(errUnpack, errIncrement, errDownload)
	})
}

func (sl *slot) row(row int) []uint32 { return sl.host[row*words:][:words] }

// fill sets each word of a row to n.
func (sl *slot) fill(row int, n uint32) {
	to := sl.row(row)
	sl.device.Touch(sim.Writes(to))
	for i := range to {
		to[i] = n
	}
}

// sum adds up the words of a row.
func (sl *slot) sum(row int) (sum uint64) {
	sl.device.Touch(sim.Reads(sl.row(row)))
	for _, word := range sl.row(row) {
		sum += uint64(word)
	}
	return sum
}

// close releases what sl has, once the GPU has finished with it.
func (sl *slot) close() error {
	var errs []error
	for _, g := range []*driver.Graph{sl.graph, sl.slowGraph} {
		if g != nil {
			errs = append(errs, g.Close())
		}
	}
	for _, buffer := range [][]uint32{sl.host, sl.uploaded, sl.work} {
		if buffer != nil {
			errs = append(errs, sl.device.Free(buffer))
		}
	}
	return errors.Join(append(errs, sl.stream.Close())...)
}
