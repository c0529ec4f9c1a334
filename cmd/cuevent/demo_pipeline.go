package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

const (
	chunks    = 12
	slots     = 3 // chunks that the device holds at once
	mixRounds = 1500
)

const (
	upload = iota
	compute
	download
	stages
)

var stageNames = [stages]string{"upload", "compute", "download"}

type pipeline struct {
	*machine
	events                *pool.Pool
	input, output, device kernels.Buffer
}

// runPipeline reports what compare finds.
func runPipeline(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer) error {
	serial, overlapped, err := compare(ctx, m, recorder)
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "%d chunks of %d KiB, each uploaded, computed and downloaded. Every word of the output is correct.\n\n",
		chunks, 4*m.chunkWords>>10)
	totals := map[string]time.Duration{}
	for _, s := range recorder.Stats() {
		totals[s.Name] = s.Total
	}
	for _, stage := range stageNames {
		fmt.Fprintf(report, "  %-20s%10s of device time\n", stage, text.Duration(totals[stage]))
	}
	fmt.Fprintf(report, "\n  %-20s%10s\n  %-20s%10s, %.2f times as fast\n", "one after another", text.Duration(serial),
		"on three streams", text.Duration(overlapped), float64(serial)/float64(overlapped))
	return nil
}

// compare runs the pipeline on one stream and on three, and records the latter.
func compare(ctx context.Context, m *machine, sink profile.Sink) (serial, overlapped time.Duration, err error) {
	var opened closers
	defer func() { err = errors.Join(err, opened.close()) }()
	p := &pipeline{machine: m}
	if err := p.allocate(); err != nil {
		return 0, 0, err
	}
	if p.events, err = pool.New(m.context, pool.Prefill(2)); err != nil {
		return 0, 0, err
	}
	opened = append(opened, p.events)
	var three [stages]*driver.Stream
	for i, name := range stageNames {
		if three[i], err = m.context.NewStream(driver.Name(name)); err != nil {
			return 0, 0, err
		}
		opened = append(opened, three[i])
	}
	profiler := m.newProfiler(sink, profile.Prefill(m.context, stages*chunks))
	opened = append(opened, profiler)

	if _, err = p.run(ctx, three, nil); err != nil { // to warm up
		return 0, 0, err
	}
	if serial, err = p.run(ctx, [stages]*driver.Stream{three[0], three[0], three[0]}, nil); err != nil {
		return 0, 0, err
	}
	if overlapped, err = p.run(ctx, three, profiler); err != nil {
		return 0, 0, err
	}
	return serial, overlapped, profiler.Flush(ctx)
}

func (p *pipeline) allocate() (err error) {
	if p.input, err = p.kernels.HostBuffer(chunks * p.chunkWords); err != nil {
		return err
	}
	if p.output, err = p.kernels.HostBuffer(chunks * p.chunkWords); err != nil {
		return err
	}
	for i := range p.kernels.Write(p.input) {
		p.input.Words[i] = uint32(i)
	}
	p.device, err = p.kernels.DeviceBuffer(slots * p.chunkWords)
	return err
}

// run sends every chunk through, checks the output, and returns the device time.
func (p *pipeline) run(ctx context.Context, streams [stages]*driver.Stream, profiler *profile.Profiler) (_ time.Duration, err error) {
	var opened closers
	defer func() { err = errors.Join(err, opened.close()) }()
	record := func(s *driver.Stream) (*event.Event, error) {
		e, err := p.events.Acquire()
		if err != nil {
			return nil, err
		}
		opened = append(opened, e)
		return e, e.Record(s)
	}

	clear(p.kernels.Write(p.output))
	whole := profiler.StartHost(ctx, "pipeline")
	defer whole.End()
	first, err := record(streams[upload])
	if err != nil {
		return 0, err
	}
	var emptied [slots]*event.Fence
	for chunk := range chunks {
		// A slot's next upload must wait for its last download.
		slot := &emptied[chunk%slots]
		if *slot != nil {
			if err := (*slot).WaitAsync(streams[upload]); err != nil {
				return 0, err
			}
		}
		if *slot, err = p.queueChunk(ctx, chunk, streams, profiler); err != nil {
			return 0, err
		}
	}
	last, err := record(streams[download])
	if err == nil {
		err = last.Wait(ctx)
	}
	whole.End()
	if err == nil {
		err = p.check()
	}
	if err != nil {
		return 0, err
	}
	return first.Elapsed(last)
}

// queueChunk returns a fence behind the chunk's download.
func (p *pipeline) queueChunk(ctx context.Context, chunk int, streams [stages]*driver.Stream, profiler *profile.Profiler) (*event.Fence, error) {
	slot := p.device.Part(chunk%slots, p.chunkWords)
	work := [stages]func(*driver.Stream) error{
		upload:   func(s *driver.Stream) error { return p.kernels.Copy(s, slot, p.input.Part(chunk, p.chunkWords)) },
		compute:  func(s *driver.Stream) error { return p.kernels.Mix(s, slot, mixRounds) },
		download: func(s *driver.Stream) error { return p.kernels.Copy(s, p.output.Part(chunk, p.chunkWords), slot) },
	}
	for stage, s := range streams {
		if stage > 0 {
			if err := s.WaitStream(streams[stage-1]); err != nil {
				return nil, err
			}
		}
		span := profiler.Start(ctx, s, stageNames[stage], slog.Int("chunk", chunk))
		err := work[stage](s)
		span.End()
		if err != nil {
			return nil, err
		}
	}
	return event.NewFence(streams[download])
}

func (p *pipeline) check() error {
	mixed, output := kernels.Mixed(mixRounds), p.kernels.Read(p.output)
	for i, x := range p.kernels.Read(p.input) {
		if got, want := output[i], mixed(x); got != want {
			return fmt.Errorf("word %d of the output is %#x, and should be %#x", i, got, want)
		}
	}
	return nil
}

type closers []io.Closer

func (c *closers) close() (err error) {
	for _, closer := range *c {
		err = errors.Join(err, closer.Close())
	}
	return err
}
