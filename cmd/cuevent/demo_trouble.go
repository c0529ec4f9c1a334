package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// The hang ends by itself, before a display's watchdog would end it.
const hangTime, stallLimit = 1500 * time.Millisecond, 300 * time.Millisecond

// A trouble goes wrong in the model, and reports what the profiler made of it. It calls save at
// the moment that is worth keeping.
type trouble func(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer, save func() error) error

var troubles = map[string]trouble{"hang": stageHang, "crash": stageCrash}

func stageHang(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer, save func() error) error {
	stalled := make(chan struct{}, 1)
	onStall := profile.OnStall(stallLimit, func(records []profile.Record) {
		for _, rec := range records {
			if rec.Name == "attention" {
				stalled <- struct{}{}
			}
		}
	})
	return serve(m, recorder, []profile.Option{onStall, profile.OnStall(stallLimit, nil)}, func(s *server) error {
		traceKernels(m, s.profiler, report)
		hanging, err := s.capture(ctx, func(on *driver.Stream) error { return m.kernels.Spin(on, hangTime) })
		if err != nil {
			return err
		}
		healthy, err := s.capture(ctx, nil)
		if err != nil {
			return err
		}
		if err := errors.Join(s.launch(ctx, hanging, 1), s.launch(ctx, healthy, 2)); err != nil {
			return err
		}
		select {
		case <-stalled:
		case <-time.After(hangTime):
			return errors.New("the hang was not reported")
		case <-ctx.Done():
			return ctx.Err()
		}
		fmt.Fprintf(report, "A layer of a graph hangs, with two more batches behind it. OnStall logs it after %v, and the table then shows:\n\n", stallLimit)
		return errors.Join(recorder.WriteTable(report), save(), s.profiler.Flush(ctx))
	})
}

func stageCrash(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer, save func() error) error {
	var failure error
	err := serve(m, recorder, []profile.Option{profile.Breadcrumbs()}, func(s *server) error {
		failure = crash(ctx, s, recorder, report)
		failure = errors.Join(failure, save())
		return nil
	})
	return errors.Join(failure, unlessFault(err))
}

func crash(ctx context.Context, s *server, recorder *profile.Recorder, report io.Writer) error {
	traceKernels(s.machine, s.profiler, report)
	g, err := s.capture(ctx, s.kernels.Crash)
	if err != nil {
		return err
	}
	other, err := s.context.NewStream(driver.Name("other"))
	if err != nil {
		return err
	}
	s.opened = append(s.opened, other)
	bystander := s.profiler.Start(ctx, other, "bystander")
	err = s.kernels.Spin(other, hangTime)
	bystander.End()
	if err := errors.Join(err, s.kernels.Spin(s.stream, 10*time.Millisecond), unlessFault(s.launch(ctx, g, 2)), s.profiler.Flush(ctx)); err != nil {
		return err
	}
	if _, err = bystander.Result(ctx); !errors.Is(err, driver.ErrDeviceFault) {
		return errors.Join(err, errors.New("the device did not fault"))
	}
	fmt.Fprintf(report, "A layer of a graph crashes beside a busy stream: %s\nThe log names the suspects, and each record says how far it had got:\n\n", text.Value(err))
	listSuspects(recorder.Records(), report)
	return nil
}

// listSuspects prints how far each span had got, furthest first, with its kernels that the fault has left with no times.
func listSuspects(records []profile.Record, report io.Writer) {
	suspects := map[uint64][]string{} // by span
	for _, rec := range records {
		if rec.Kind != profile.KindSpan && rec.Err != nil {
			suspects[rec.Parent] = append(suspects[rec.Parent], rec.Name)
		}
	}
	for _, state := range []profile.State{profile.StateFinished, profile.StateRunning, profile.StateQueued, profile.StateUnknown} {
		for _, rec := range records {
			if rec.Kind != profile.KindSpan || rec.State != state {
				continue
			}
			fmt.Fprintf(report, "  %-20s%-10s on %s", rec.Name, rec.State, rec.Stream)
			if names := suspects[rec.ID]; names != nil {
				fmt.Fprintf(report, "; its last kernels, newest first: %s", strings.Join(names, ", "))
			}
			fmt.Fprintln(report)
		}
	}
}

// unlessFault drops the error that every call gives once the crash has been staged.
func unlessFault(err error) error {
	if errors.Is(err, driver.ErrDeviceFault) {
		return nil
	}
	return err
}
