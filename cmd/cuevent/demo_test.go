package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/loader"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func TestDemoSaysFirstThatItIsSimulatedAndWritesItsOutputs(t *testing.T) {
	home := testtool.Dir(t)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	code, stdout, stderr := invoke("demo", "-backend", "SIM", "-out=~/new földer/")
	require.Equal(t, 0, code, stderr)
	assert.True(t, strings.HasPrefix(stdout, "Running on the simulator, as asked."), stdout)
	assert.Regexp(t, `upload +\S+s of device time\n +compute +\S+s of device time\n +download +\S+s of device time`, stdout)
	for name, start := range map[string]string{"trace.json": `{"`, "gpu.pprof": "\x1f\x8b", "timeline.html": "<!"} {
		content, err := os.ReadFile(filepath.Join(home, "new földer", name))
		require.NoError(t, err)
		assert.Equal(t, start, string(content[:2]), name)
	}
}

func TestDemoOverlapsItsStages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report, err := demo(t.Context(), "sim", nil, "")
		require.NoError(t, err)
		gain, err := strconv.ParseFloat(regexp.MustCompile(`(\S+) times as fast`).FindStringSubmatch(report)[1], 64)
		require.NoError(t, err)
		assert.InDelta(t, float64(stages*chunks)/(chunks+stages-1), gain, 0.01)
		assert.Regexp(t, `attention +220µs, the median of 20\n`, report)
	})
}

func TestDemoTellsACallThatIsSlowOnTheDeviceFromOneThatIsSlowOnTheHost(t *testing.T) {
	out := testtool.Dir(t)
	synctest.Test(t, func(t *testing.T) {
		report, err := demo(t.Context(), "sim", nil, out)
		require.NoError(t, err)
		assert.Regexp(t, `request=27 +\S+, 3.6ms in its kernels and 40\S*ms outside them\n`+
			` +request=13 +\S+, 28.8ms in its kernels and \S+µs outside them\n`, report)
		assert.Regexp(t, `160 +169.2ms .* infer\n +40 .* flash_attention\n +40 .* gemm_fp16\n`, report)
		assert.NotContains(t, report, "cannot be traced")
	})
	for _, name := range []string{"trace.json", "timeline.html"} {
		assert.Contains(t, string(must(os.ReadFile(filepath.Join(out, name)))), "flash_attention", name)
	}
	unzipped := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(filepath.Join(out, "gpu.pprof"))))))
	assert.Contains(t, string(must(io.ReadAll(unzipped))), "flash_attention")
}

func TestDemoGoesOnIfItCannotTraceKernels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fixture.CaptureLog(t)
		for want, run := range map[string]trouble{
			`request=13 +29\S*ms\n`: func(ctx context.Context, m *machine, r *profile.Recorder, report io.Writer, _ func() error) error {
				return tour(ctx, m, r, report)
			},
			`in flight: 4\n`:     stageHang,
			`attention +running`: stageCrash,
		} {
			m := must(openMachine("sim"))
			m.model = must(loadModel(m.kernels))
			rival := profile.New()
			must(gpukernels.Trace(rival, m.context.Driver()))
			var report strings.Builder
			require.NoError(t, run(t.Context(), m, profile.NewRecorder(1000), &report, func() error { return nil }))
			assert.Regexp(t, want, report.String())
			assert.Equal(t, 1, strings.Count(report.String(), "Kernels cannot be traced here"))
			assert.NotContains(t, report.String(), "flash_attention")
			assert.NoError(t, errors.Join(rival.Close(), m.close()))
		}
	})
}

func TestDemoStagesAHangAndACrash(t *testing.T) {
	for name, want := range map[string]struct{ report, log, kernel, trace string }{
		"hang": {
			`in flight: 5\n.*\n.* running .* batch \{number=1\} on GPU 0, model, from .*demo_graph.go:\d+\)\n.* running .* attention on GPU 0, model, from .*demo_graph.go:\d+\)\n.* running .* the kernel spin .*\n.* queued `,
			`running for too long.* attention on GPU 0, model`, "the kernel spin", "attention (running)",
		},
		"crash": {
			`(?s)embed +finished +on model.*attention +running +on model.*feed forward +queued`,
			`suspects="bystander on GPU 0, other, from .*; attention on GPU 0, model, from `, "Crash, flash_attention", "attention (failed)",
		},
	} {
		out := testtool.Dir(t)
		synctest.Test(t, func(t *testing.T) {
			log := fixture.CaptureLog(t)
			report, err := demo(t.Context(), "sim", troubles[name], out)
			require.NoError(t, err)
			assert.Regexp(t, want.report, report)
			assert.Regexp(t, want.log, log.String())
			assert.Contains(t, report, want.kernel)
			assert.Contains(t, log.String(), want.kernel)
			trace, err := os.ReadFile(filepath.Join(out, "trace.json"))
			require.NoError(t, err)
			assert.Contains(t, string(trace), want.trace)
			logged, err := gpulog.Read(out)
			require.NoError(t, err)
			assert.NotEmpty(t, logged.Slowest("embed", 1))
		})
	}
}

func TestDemoNoticesStagesThatRunOutOfOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sim.New()
		t.Cleanup(func() { assert.Regexp(t, `^(sim: race: .*\n?)+$`, g.Check(), "there should be races, and no leak") })
		r := fixture.Bare(t, g.Driver(), func(api *driver.API) {
			api.StreamWaitEvent = func(driver.RawContext, driver.RawStream, driver.RawEvent, uint32) driver.Result { return 0 }
		})
		_, _, err := compare(context.Background(), &machine{context: r.Context, kernels: kernels.Simulate(g), chunkWords: 64}, profile.NewRecorder(0))
		assert.ErrorContains(t, err, "of the output is")
	})
}

func TestDemoNamesWhatIsWrong(t *testing.T) {
	code, _, stderr := invoke("demo", "-backend", "metal")
	assert.Equal(t, 2, code)
	assert.Contains(t, stderr, "auto, cuda or sim")

	code, _, stderr = invoke("demo", "-stage", "fire")
	assert.Equal(t, 2, code)
	assert.Contains(t, stderr, "hang or crash")

	file := filepath.Join(testtool.Dir(t), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	code, _, stderr = invoke("demo", "-backend", "sim", "-out", file)
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, "-out")
}

func TestDemoFallsBackOnlyIfNothingNamesADriver(t *testing.T) {
	if _, err := driver.Load(); err == nil || os.Getenv("CUEVENT_LIBCUDA") != "" {
		t.Skip("needs a machine with no GPU, and CUEVENT_LIBCUDA unset")
	}
	code, stdout, _ := invoke("demo")
	assert.Equal(t, 0, code)
	assert.True(t, strings.HasPrefix(stdout, "Running on the simulator, because"), stdout)

	code, stdout, stderr := invoke("demo", "-backend", "cuda")
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
	assert.Contains(t, stderr, "CUDA is unavailable")

	named := &loader.Error{Attempts: []loader.Attempt{{Source: "CUEVENT_LIBCUDA"}}}
	assert.True(t, wasNamed(named))
}
