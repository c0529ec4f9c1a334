package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
)

// A library stands for one such as ONNX Runtime: it keeps its stream to itself, and waits for the GPU before it returns.
type library struct {
	model  []layer
	stream *driver.Stream
}

// A request is the input of one call.
type request struct {
	tokens  int           // each kernel takes its layer's time for each tokensInBlock
	prepare time.Duration // on the host, before the first kernel
}

const requests, tokensInBlock = 40, 64

// requestNumber returns the usual request, except for one that is slow on the device and one that is slow on the host.
func requestNumber(n int) request {
	r := request{tokens: 512, prepare: 200 * time.Microsecond}
	switch n {
	case 13:
		r.tokens = 4096
	case 27:
		r.prepare = 40 * time.Millisecond
	}
	return r
}

func (l *library) run(r request) error {
	time.Sleep(r.prepare)
	for _, layer := range l.model {
		if err := layer.launch(l.stream, layer.time*time.Duration(r.tokens)/tokensInBlock); err != nil {
			return err
		}
	}
	return l.stream.Synchronize()
}

// callLibrary times calls into the library from outside, and reports the slowest two and the table.
func callLibrary(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer) (err error) {
	lib := &library{model: m.model}
	if lib.stream, err = m.context.NewStream(driver.Name("library")); err != nil {
		return err
	}
	profiler := m.newProfiler(recorder)
	defer func() { err = errors.Join(err, profiler.Close(), lib.stream.Close()) }()

	fmt.Fprintf(report, "\nA library that hides its stream and waits for the GPU, called %d times in Profiler.Call.\n", requests)
	traceKernels(m, profiler, report)
	for n := 1; n <= requests; n++ {
		r := requestNumber(n)
		run := func(context.Context) error { return lib.run(r) }
		if err := errors.Join(ctx.Err(), profiler.Call(ctx, "infer", run, slog.Int("request", n), slog.Int("tokens", r.tokens))); err != nil {
			return err
		}
	}
	if err := profiler.Flush(ctx); err != nil {
		return err
	}
	fmt.Fprint(report, "The slowest two:\n\n")
	for _, call := range recorder.Slowest("infer", 2) {
		fmt.Fprintf(report, "  %-20s%10s", call.Attrs[0], text.Duration(call.Duration))
		if call.Traced {
			fmt.Fprintf(report, ", %s in its kernels and %s outside them", text.Duration(call.Busy), text.Duration(call.Idle))
		}
		fmt.Fprintln(report)
	}
	fmt.Fprint(report, "\nRecorder.WriteTable shows all of it:\n\n")
	return recorder.WriteTable(report)
}

// traceKernels gives p every kernel until it is closed, or else reports that it cannot.
func traceKernels(m *machine, p *profile.Profiler, report io.Writer) {
	if _, err := gpukernels.Trace(p, m.context.Driver()); err != nil {
		fmt.Fprintln(report, `Kernels cannot be traced here, so none is shown ("cuevent doctor" says why).`)
	}
}
