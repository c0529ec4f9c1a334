package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/loader"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

const demoUsage = `Usage: cuevent demo [-backend auto|cuda|sim] [-stage hang|crash] [-out DIR]

Uploads, computes and downloads a buffer in chunks, first on one stream and then
overlapped on three, checks the output, and prints the device times. Then replays
a graph, and prints the time of each span in it. Last, calls a library that hides
its stream, and prints the kernels inside those calls, which on a GPU needs CUPTI.

`

func runDemo(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	backend := "auto"
	flags.Func("backend", "run on `WHICH`: cuda, sim (the simulator), or auto (the default), which is sim only if there is no GPU",
		func(v string) error {
			if backend = strings.ToLower(strings.TrimSpace(v)); backend != "auto" && backend != "cuda" && backend != "sim" {
				return errors.New("it must be auto, cuda or sim")
			}
			return nil
		})
	var staged trouble
	flags.Func("stage", "instead, stage `TROUBLE` in the graph and show its reports: hang, for 1.5 s, or crash", func(v string) error {
		if staged = troubles[strings.ToLower(strings.TrimSpace(v))]; staged == nil {
			return errors.New("it must be hang or crash")
		}
		return nil
	})
	var out string
	flags.Func("out", "write trace.json, gpu.pprof, timeline.html and a log into `DIR`, creating it if need be", func(v string) error {
		if out = v; v == standardStream {
			return errors.New("several files cannot go to standard output, so name a folder")
		}
		return checkOutputPath(v)
	})
	if code, done := parseFlags(flags, demoUsage, args, stdout, stderr); done {
		return code
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	report, err := demo(ctx, backend, staged, out)
	code := emit(stdout, stderr, report)
	if err != nil {
		fmt.Fprintln(stderr, "cuevent demo:", text.Value(err))
		return exitFailed
	}
	return code
}

// demo returns as much of its report as it has, even with an error.
func demo(ctx context.Context, backend string, staged trouble, out string) (_ string, err error) {
	if out != "" {
		if out, err = expandHome(out); err == nil {
			err = makeFolder(out)
		}
		if err != nil {
			return "", fmt.Errorf("-out: %w", err)
		}
	}
	m, err := openMachine(backend)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	if m.model, err = loadModel(m.kernels); err != nil {
		return "", err
	}
	var report strings.Builder
	fmt.Fprintln(&report, m.banner)

	if out != "" {
		if m.log, err = gpulog.Create(out); err != nil {
			return "", fmt.Errorf("-out: %w", err)
		}
		defer func() { err = errors.Join(err, m.log.Close()) }()
	}
	recorder := profile.NewRecorder(1000)
	save := func() error {
		if out == "" {
			return nil
		}
		return writeOutputs(out, recorder)
	}
	if staged != nil {
		err = staged(ctx, m, recorder, &report, save)
	} else if err = tour(ctx, m, recorder, &report); err == nil {
		err = save()
	}
	if err == nil && out != "" {
		fmt.Fprintf(&report, "\nWrote trace.json, gpu.pprof, timeline.html and a log for \"cuevent view\" in %s\n", text.Printable(out))
	}
	return report.String(), err
}

// tour runs the demo's three parts. The library is last, since tracing its kernels would slow whatever came after.
func tour(ctx context.Context, m *machine, recorder *profile.Recorder, report io.Writer) error {
	if err := runPipeline(ctx, m, recorder, report); err != nil {
		return err
	}
	if err := replayGraph(ctx, m, recorder, report); err != nil {
		return err
	}
	return callLibrary(ctx, m, recorder, report)
}

// A machine is where the demo runs.
type machine struct {
	banner     string
	context    *driver.Context
	kernels    kernels.Backend
	model      []layer
	chunkWords int
	sim        *sim.GPU     // or nil
	log        *gpulog.Sink // or nil
}

// newProfiler returns one that has these options, gives its records to sink and to any log, and notes where each span was started.
func (m *machine) newProfiler(sink profile.Sink, opts ...profile.Option) *profile.Profiler {
	opts = append(opts, profile.To(sink), profile.Stacks())
	if m.log != nil {
		opts = append(opts, profile.To(m.log))
	}
	return profile.New(opts...)
}

// close also reports what the simulator has found.
func (m *machine) close() error {
	err := unlessFault(errors.Join(m.kernels.Close(), m.context.Close()))
	if m.sim != nil {
		err = errors.Join(err, m.sim.Check())
	}
	return err
}

func openMachine(backend string) (*machine, error) {
	why := "as asked"
	if backend != "sim" {
		d, err := driver.Load()
		if err == nil {
			return openGPU(d)
		}
		if backend == "cuda" || wasNamed(err) {
			return nil, fmt.Errorf("%w; run \"cuevent doctor\" for advice", err)
		}
		why = "because there is no usable GPU (\"cuevent doctor\" says why)"
	}
	g := sim.New()
	c, err := g.Driver().Primary(0)
	if err != nil {
		return nil, err
	}
	banner := "Running on the simulator, " + why + ". The times are made up."
	return &machine{banner: banner, context: c, kernels: kernels.Simulate(g), chunkWords: 64 << 10, sim: g}, nil
}

// wasNamed reports whether the driver that failed to load was the user's choice.
func wasNamed(err error) bool {
	var search *loader.Error
	return errors.As(err, &search) && search.Attempts[0].Source == "CUEVENT_LIBCUDA"
}

func openGPU(d *driver.Driver) (*machine, error) {
	c, err := d.Primary(0)
	if err != nil {
		return nil, err
	}
	k, err := kernels.Load(c)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &machine{banner: "Running on " + text.Printable(c.Device().Name) + ".", context: c, kernels: k, chunkWords: 2 << 20}, nil
}
