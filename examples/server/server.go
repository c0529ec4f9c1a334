package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/profile"
)

const (
	slots      = 4
	words      = 1024
	kernelTime = 5 * time.Millisecond
)

// A slot serves one request at a time. With a stream of its own, that request
// neither waits for nor times another's work, and the stream never fills up.
type slot struct {
	stream *driver.Stream
	buffer []uint32
}

type server struct {
	device   device
	profiler *profile.Profiler
	all      []slot
	free     chan slot // the slots that neither a request nor the GPU is using
}

// newServer returns a server that the caller must close before c and dev.
func newServer(c *driver.Context, dev device, p *profile.Profiler) (*server, error) {
	s := &server{device: dev, profiler: p, free: make(chan slot, slots)}
	for i := range slots {
		stream, err := c.NewStream(driver.Name(fmt.Sprint("slot ", i)))
		if err != nil {
			return nil, errors.Join(err, s.close())
		}
		buffer, err := dev.Alloc(words)
		if err != nil {
			return nil, errors.Join(err, stream.Close(), s.close())
		}
		s.all = append(s.all, slot{stream, buffer})
		s.free <- s.all[i]
	}
	return s, nil
}

// ServeHTTP answers ?n=7&timeout=20ms with the result of sum.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n, errN := strconv.ParseUint(r.FormValue("n"), 10, 32)
	timeout, errTimeout := time.ParseDuration(r.FormValue("timeout"))
	if errN != nil || errTimeout != nil {
		http.Error(w, "want a query such as ?n=7&timeout=20ms", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()

	var sl slot
	select {
	case sl = <-s.free:
	case <-ctx.Done():
		http.Error(w, "no buffer came free in time", http.StatusServiceUnavailable)
		return
	}
	switch sum, err := s.sum(ctx, sl, uint32(n)); {
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "the GPU did not finish in time", http.StatusGatewayTimeout)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		if _, err := fmt.Fprintln(w, sum); err != nil {
			slog.Warn("cannot reply", "err", err)
		}
	}
}

// sum fills the slot's buffer with n, has the GPU add one to each word, and adds
// them up. It gives the slot back, which may be after it has returned.
func (s *server) sum(ctx context.Context, sl slot, n uint32) (sum uint64, err error) {
	for i := range sl.buffer {
		sl.buffer[i] = n
	}
	span := s.profiler.Start(ctx, sl.stream, "increment")
	err = s.device.Launch(sl.stream, sl.buffer, kernelTime)
	span.End() // before the wait, or the span would include the host's delay in waking
	if err == nil {
		err = sl.stream.Wait(ctx)
	}
	if err != nil {
		// A deadline does not stop the GPU. If the slot went back now, this kernel
		// would change the next request's words.
		event.AfterFunc(sl.stream, func(err error) {
			if !finished(err) {
				slog.Error("retiring a buffer that the GPU may still be using", "err", err)
				return
			}
			s.free <- sl
		})
		return 0, err
	}
	for _, word := range sl.buffer {
		sum += uint64(word)
	}
	s.free <- sl
	return sum, nil
}

// finished reports whether a wait's result means that the GPU has stopped.
func finished(err error) bool { return err == nil || errors.Is(err, driver.ErrDeviceFault) }

// close releases the slots, once the last handler has returned. The kernels of
// requests that timed out may still be running, so it waits for those.
func (s *server) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var errs []error
	for _, sl := range s.all {
		err := sl.stream.Wait(ctx)
		if finished(err) {
			errs = append(errs, s.device.Free(sl.buffer))
		}
		errs = append(errs, err, sl.stream.Close())
	}
	return errors.Join(errs...)
}
