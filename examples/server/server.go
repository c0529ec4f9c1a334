package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/profile"
)

const (
	slots = 3 // few enough for every stream to have a hardware queue of its own

	gatherTime = 500 * time.Microsecond // how long a batch's first request waits for others
	stallTime  = time.Second            // a span that runs for longer is logged
	spareSpans = 256                    // whose events are made ahead of time
)

// A server has one goroutine, the batcher, that queues all of its GPU work.
type server struct {
	device   device
	profiler *profile.Profiler
	uploads  *driver.Stream
	slots    []*slot

	requests    chan request // to the batcher, which receives only while it has a slot
	free        chan *slot   // those that neither the batcher nor the GPU is using
	stop        chan struct{}
	lastRequest atomic.Uint64
}

// newServer returns a server that the caller must close before c and dev. Its profiler has that sink, and any further options.
func newServer(c *driver.Context, dev device, sink profile.Sink, opts ...profile.Option) (*server, error) {
	// Creating an event can stall once the GPU is busy. A batch has two fences, one of them AfterFunc's.
	if err := c.Prefill(2 * slots); err != nil {
		return nil, err
	}
	uploads, err := c.NewStream(driver.Name("upload"))
	if err != nil {
		return nil, err
	}
	opts = append(opts, profile.To(sink), profile.Stacks(), profile.InGraphs(), profile.Prefill(c, spareSpans), profile.OnStall(stallTime, nil))
	s := &server{
		device: dev, uploads: uploads, profiler: profile.New(opts...),
		requests: make(chan request), free: make(chan *slot, slots), stop: make(chan struct{}),
	}
	for i := range slots {
		sl, err := newSlot(c, dev, s.profiler, fmt.Sprint("slot ", i))
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		s.slots = append(s.slots, sl)
		s.free <- sl
	}
	go s.runBatches()
	return s, nil
}

// runBatches is the batcher.
func (s *server) runBatches() {
	for number := 1; ; number++ {
		var sl *slot
		select {
		case sl = <-s.free:
		case <-s.stop:
			return
		}
		batch := s.gather()
		if batch == nil {
			s.free <- sl
			return
		}
		err := s.launch(sl, batch, number)
		// A request's deadline does not stop the GPU. If the slot went back any sooner than
		// this, its kernels would change the next batch's words.
		event.AfterFunc(sl.stream, func(waitErr error) { s.finish(sl, batch, err, waitErr) })
	}
}

// gather returns the next request and those that follow it closely, or nil once s is closing.
func (s *server) gather() (batch []request) {
	select {
	case req := <-s.requests:
		batch = append(batch, req)
	case <-s.stop:
		return nil
	}
	for late := time.After(gatherTime); len(batch) < maxBatch; {
		select {
		case req := <-s.requests:
			batch = append(batch, req)
		case <-late:
			return batch
		}
	}
	return batch
}

// launch queues the work of a batch. Even if it fails, part of that may be queued.
func (s *server) launch(sl *slot, batch []request, number int) error {
	ctx := context.Background() // a batch outlives any one request
	for row, req := range batch {
		sl.fill(row, req.n)
	}
	upload := s.profiler.Start(ctx, s.uploads, "upload", slog.Int("batch", number))
	err := s.device.Copy(s.uploads, sl.uploaded, sl.host, copyTime)
	upload.Fail(err) // which is End if there is no error
	if err != nil {
		return err
	}
	uploaded, err := event.NewFence(s.uploads)
	if err != nil {
		return err
	}
	if err := uploaded.WaitAsync(sl.stream); err != nil {
		return err
	}

	span := s.profiler.Start(ctx, sl.stream, "batch", slog.Int("batch", number), slog.Int("size", len(batch)))
	span.Link(upload)
	for _, req := range batch {
		req.span.Link(span)
	}
	graph := sl.graph
	if asksFor(batch, slowKernel) {
		graph = sl.slowGraph
	}
	if asksFor(batch, stalledHost) {
		time.Sleep(troubleTime)
	}
	_, err = s.profiler.Launch(profile.NewContext(ctx, span), sl.stream, graph, "graph", slog.Int("batch", number))
	span.Fail(err) // before any wait, or the span would include the host's delay in waking
	return err
}

func asksFor(batch []request, t trouble) bool {
	return slices.ContainsFunc(batch, func(req request) bool { return req.trouble == t })
}

// finish answers a batch and gives its slot back, after a wait for the slot's stream.
func (s *server) finish(sl *slot, batch []request, launchErr, waitErr error) {
	if launchErr != nil && finished(waitErr) {
		waitErr = s.uploads.Wait(context.Background()) // the slot's stream may not have waited for it
	}
	for row, req := range batch {
		res := result{err: errors.Join(launchErr, waitErr)}
		if res.err == nil {
			res.sum = sl.sum(row)
		}
		req.result <- res
	}
	if !finished(waitErr) {
		slog.Error("retiring buffers that the GPU may still be using", "err", waitErr)
		return
	}
	s.free <- sl
}

// finished reports whether a wait's result means that the GPU has stopped.
func finished(err error) bool { return err == nil || errors.Is(err, driver.ErrDeviceFault) }

// close releases everything, once the last handler has returned. Batches whose requests
// timed out may still be running, so it first waits for every slot to come back.
func (s *server) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	close(s.stop)
	for range s.slots {
		select {
		case <-s.free:
		case <-ctx.Done():
			return errors.Join(errors.New("not freeing buffers that the GPU may still be using"), s.profiler.Close())
		}
	}
	errs := []error{s.profiler.Flush(ctx), s.profiler.Close(), s.uploads.Close()}
	for _, sl := range s.slots {
		errs = append(errs, sl.close())
	}
	return errors.Join(errs...)
}
