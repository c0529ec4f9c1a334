package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

const replays = 20

// A server runs the model as a graph.
type server struct {
	*machine
	stream   *driver.Stream
	profiler *profile.Profiler
	batches  int
	opened   closers
}

// serve calls f with a server whose profiler has this sink, and these options too.
func serve(m *machine, sink profile.Sink, opts []profile.Option, f func(*server) error) (err error) {
	s := &server{machine: m}
	defer func() { err = errors.Join(err, s.opened.close()) }()
	if s.stream, err = m.context.NewStream(driver.Name("model")); err != nil {
		return err
	}
	s.profiler = m.newProfiler(sink, append(opts, profile.InGraphs(), profile.Prefill(m.context, replays))...)
	s.opened = closers{s.profiler, s.stream}
	return f(s)
}

// capture returns the model's graph. Its attention also queues trouble, unless that is nil.
func (s *server) capture(ctx context.Context, trouble func(*driver.Stream) error) (*driver.Graph, error) {
	g, err := s.stream.Capture(func() (err error) {
		span := s.profiler.Start(ctx, s.stream, s.model[0].name)
		for i, l := range s.model {
			if i > 0 {
				span = span.Next(l.name)
			}
			if err = errors.Join(err, l.launch(s.stream, l.time)); l.name == "attention" && trouble != nil {
				err = errors.Join(err, trouble(s.stream))
			}
		}
		span.End()
		return err
	})
	if err == nil {
		s.opened = append(s.opened, g)
	}
	return g, err
}

// launch queues so many replays of g.
func (s *server) launch(ctx context.Context, g *driver.Graph, n int) error {
	for range n {
		s.batches++
		if _, err := s.profiler.Launch(ctx, s.stream, g, "batch", slog.Int("number", s.batches)); err != nil {
			return err
		}
	}
	return nil
}

// replayGraph runs the model, and reports the median time of each layer.
func replayGraph(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer) error {
	return serve(m, recorder, nil, func(s *server) error {
		g, err := s.capture(ctx, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(s.launch(ctx, g, replays), s.profiler.Flush(ctx)); err != nil {
			return err
		}
		stats := map[string]profile.Stats{}
		for _, st := range recorder.Stats() {
			stats[st.Name] = st
		}
		for _, rec := range recorder.Records() {
			if errors.Is(rec.Err, driver.ErrUnsupported) {
				fmt.Fprintf(report, "\nThe spans in the graph were not timed: %s\n", text.Value(rec.Err))
				return nil
			} else if rec.Err != nil {
				return rec.Err
			}
		}
		fmt.Fprintf(report, "\nA graph of %d layers, replayed %d times.\n\n", len(m.model), replays)
		for _, l := range m.model {
			fmt.Fprintf(report, "  %-20s%10s, the median of %d\n", l.name, text.Duration(stats[l.name].P50), stats[l.name].Count)
		}
		return nil
	})
}
