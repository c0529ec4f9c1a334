package gpulog_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

// A traffic makes the records of a server. Each span has a place, four attributes, a link to the one before, and so many kernels
// of eight names. Three in four are children of the fourth, which comes after them.
type traffic struct {
	kernels int
	id      uint64
	now     time.Time
	attrs   [][]slog.Attr
	links   []uint64
	stack   []uintptr
	names   []string
	launch  []slog.Attr
}

func newTraffic(kernels int) *traffic {
	tr := &traffic{kernels: kernels, id: 1e8, now: time.Now(), links: make([]uint64, 1), stack: stack.Here(0)}
	for i := range 10_000 {
		tr.attrs = append(tr.attrs, []slog.Attr{
			slog.String("model", "bert-large"), slog.Int("batch", 1+i%32), slog.String("request", fmt.Sprintf("%016x", i*7919)), slog.Float64("load", float64(i%100)/100),
		})
	}
	for i := range 8 {
		tr.names = append(tr.names, fmt.Sprint("sm90_xmma_gemm_f16f16_f32_tilesize128x128x64_", i))
	}
	tr.launch = []slog.Attr{slog.String("grid", "128x1x1"), slog.String("block", "256x1x1")}
	return tr
}

// send gives log at least n records.
func (tr *traffic) send(log *gpulog.Sink, n int) (sent int) {
	ctx := context.Background()
	for ; sent < n; sent += 1 + tr.kernels {
		tr.id, tr.now = tr.id+uint64(1+tr.kernels), tr.now.Add(10*us)
		step := uint64(1 + tr.kernels)
		place, parent := tr.id/step%4, uint64(0)
		if tr.links[0] = tr.id - step; place < 3 {
			parent = tr.id + (3-place)*step
		}
		name, d := [...]string{"encode", "attention", "decode", "batch"}[place], 800*us+time.Duration(tr.id*7919%200_000)
		for i := range tr.kernels {
			log.Handle(ctx, profile.Record{
				Kind: profile.KindKernel, Name: tr.names[i%len(tr.names)], Attrs: tr.launch, ID: tr.id + uint64(1+i), Parent: tr.id, ParentName: name,
				Stream: "compute", StreamID: 1, Queued: tr.now, Ended: tr.now, Start: tr.now, Duration: d / time.Duration(tr.kernels),
			})
		}
		log.Handle(ctx, profile.Record{
			Name: name, Attrs: tr.attrs[tr.id%uint64(len(tr.attrs))], ID: tr.id, Links: tr.links, Parent: parent, Stream: "compute", StreamID: 1, Stack: tr.stack,
			Queued: tr.now, Ended: tr.now.Add(7 * us), Start: tr.now.Add(30 * us), Uncertainty: 2345, Duration: d, Traced: tr.kernels > 0,
		})
	}
	return sent
}

func eachTraffic(b *testing.B, f func(*testing.B, *traffic)) {
	for _, kernels := range []int{0, 1, 32} {
		b.Run(fmt.Sprint("kernels=", kernels), func(b *testing.B) { f(b, newTraffic(kernels)) })
	}
}

// BenchmarkWrite gives a log 100,000 records a second, in bursts as a profiler does, for a second each time. The share of a core is that of
// the whole process, with the kernel's time and with making the records. The folder is full after about five seconds.
func BenchmarkWrite(b *testing.B) {
	const rate, bursts = 100_000, 50
	eachTraffic(b, func(b *testing.B, tr *traffic) {
		log := create(b, b.TempDir())
		pace := time.NewTicker(time.Second / bursts)
		defer pace.Stop()
		before, sent := fixture.CPUTime(b), 0
		for b.Loop() {
			for range bursts {
				<-pace.C
				sent += tr.send(log, rate/bursts)
			}
		}
		require.NoError(b, log.Close())
		each := float64(fixture.CPUTime(b)-before) / float64(sent)
		b.ReportMetric(each, "ns/op")
		b.ReportMetric(each*rate/1e9, "cores")
	})
}

// BenchmarkRead reads a log of 400,000 spans, or of fewer with their kernels, and counts the records for each second of the processors' time.
func BenchmarkRead(b *testing.B) {
	eachTraffic(b, func(b *testing.B, tr *traffic) {
		dir, sent := b.TempDir(), 0
		log := create(b, dir)
		p := profile.New(profile.To(log))
		for range 40 {
			sent += tr.send(log, 10_000)
			require.NoError(b, p.Flush(b.Context()))
		}
		require.NoError(b, log.Close())
		for name, readAll := range map[string]func() error{
			"Read": func() error { _, err := gpulog.Read(dir); return err },
			"Scan": func() error {
				_, err := logfile.Scan([]string{dir}, nil, func(*profile.Record, []profile.KernelStats) error { return nil })
				return err
			},
		} {
			b.Run(name, func(b *testing.B) {
				before := fixture.CPUTime(b)
				for b.Loop() {
					require.NoError(b, readAll())
				}
				b.ReportMetric(float64(sent*b.N)/(fixture.CPUTime(b)-before).Seconds(), "records/cpu-s")
				b.ReportMetric(float64(sent*b.N)/b.Elapsed().Seconds(), "records/s")
				b.ReportMetric(float64(sizeOf(b, dir))/float64(sent), "B/record")
			})
		}
	})
}

// BenchmarkHang is the cost of watching as many spans as a profiler has room for, none of which ends, for a second each time.
func BenchmarkHang(b *testing.B) {
	r, dir := fixture.Sim(b), b.TempDir()
	p, s := fixture.Keep(profile.New(profile.To(create(b, dir))), nil)(r), r.Stream()
	r.Hold(s)
	for range 8192 {
		p.Start(b.Context(), s, "step").End()
	}
	time.Sleep(time.Second)
	before, size := fixture.CPUTime(b), sizeOf(b, dir)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(float64(fixture.CPUTime(b)-before)/float64(b.Elapsed()), "cores")
	b.ReportMetric(float64(sizeOf(b, dir)-size)/b.Elapsed().Seconds(), "B/s")
	b.ReportMetric(0, "ns/op")
}
