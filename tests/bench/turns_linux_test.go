//go:build !nocuda && !android && (amd64 || arm64)

package bench

import (
	"context"
	"errors"
	"flag"
	"math"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// A call's time drifts by tens of percent within a process, and differs twofold between two. So these
// time our loop and another in turns, on one thread and the same handles. An iteration is one pair.

var turnsLibrary = flag.String("turns", "", "rivals/turns.c as a shared library; by default it is compiled with $CC or cc")

const callsInATurn = 2000

// idleDriver returns the driver that does nothing, which also has C's loop.
func idleDriver(b *testing.B) *driver.Driver {
	path := *turnsLibrary
	if path == "" {
		testtool.NeedCC(b)
		path = filepath.Join(b.TempDir(), "turns.so")
		require.NoError(b, testtool.CompileShared(path, "rivals/turns.c", "-O2"))
	}
	d, err := driver.Open(path)
	require.NoError(b, err)
	return d
}

func symbol(b *testing.B, d *driver.Driver, name string) uintptr {
	address, err := d.Symbol(name)
	require.NoError(b, err)
	return address
}

func handle(e *event.Event) uintptr { return (*core.Event)(e).State().Handle() }

// A hotCall is a turn of one of our calls, and the same as C makes it.
type hotCall struct {
	ours     func()
	function *cuda.Symbol
	args     [3]uintptr
}

// eachHotCall gives each call a stream of its own, since a stream's history affects the cost.
func eachHotCall(b *testing.B, open func(*testing.B) *fixture.Fixture, run func(*testing.B, *fixture.Fixture, hotCall)) {
	each := func(name string, prepare func(*testing.B, *fixture.Fixture, *driver.Stream) hotCall) {
		b.Run(name, func(b *testing.B) {
			r := open(b)
			s := r.Stream()
			run(b, r, prepare(b, r, s))
			check(b, s.Synchronize())
		})
	}
	each("Query", func(b *testing.B, r *fixture.Fixture, s *driver.Stream) hotCall {
		e := r.Recorded(s)
		check(b, e.Synchronize())
		return hotCall{func() {
			for range callsInATurn {
				if complete, err := e.Query(); !complete {
					b.Fatal(err)
				}
			}
		}, cuda.EventQuery, [3]uintptr{handle(e)}}
	})
	record := func(flags event.Flags) func(*testing.B, *fixture.Fixture, *driver.Stream) hotCall {
		return func(b *testing.B, r *fixture.Fixture, s *driver.Stream) hotCall {
			e := r.Event(flags)
			return hotCall{func() {
				for range callsInATurn {
					if err := e.Record(s); err != nil {
						b.Fatal(err)
					}
				}
			}, cuda.EventRecord, [3]uintptr{handle(e), uintptr(s.Raw())}}
		}
	}
	each("RecordNoTiming", record(event.NoTiming))
	each("RecordTiming", record(0))
	each("Elapsed", func(b *testing.B, r *fixture.Fixture, s *driver.Stream) hotCall {
		start, end, frame := r.Recorded(s), r.Recorded(s), ccall.Acquire()
		b.Cleanup(frame.Release)
		check(b, end.Synchronize())
		function := cuda.EventElapsedTimeV2
		if _, err := r.Driver.Symbol(function.Name); err != nil {
			function = cuda.EventElapsedTime
		}
		return hotCall{func() {
			for range callsInATurn {
				if _, err := start.Elapsed(end); err != nil {
					b.Fatal(err)
				}
			}
		}, function, [3]uintptr{frame.Out(0), handle(start), handle(end)}}
	})
}

func BenchmarkAgainstC(b *testing.B) {
	eachHotCall(b, func(b *testing.B) *fixture.Fixture { return fixture.GPU(b) }, func(b *testing.B, r *fixture.Fixture, call hotCall) {
		repeat, function := symbol(b, idleDriver(b), "repeat"), symbol(b, r.Driver, call.function.Name)
		inTurns(b, callsInATurn, nil, call.ours, func() {
			check(b, r.Context.Do(func() error {
				return driver.Result(ccall.Direct(repeat, callsInATurn, function, call.args[0], call.args[1], call.args[2])).Err()
			}))
		})
	})
}

// BenchmarkSpansAgainstC has turns that outlast ten of the profiler's reads, so that those slow our
// turns as they would a service. What is left of them is over before C's turn begins.
func BenchmarkSpansAgainstC(b *testing.B) {
	const records = 16_000
	for name, recordsEach := range map[string]int{"Span": 2, "Next": 1} {
		b.Run(name, func(b *testing.B) {
			r := fixture.GPU(b)
			s, p, spans := r.Stream(), recording(b, r), records/recordsEach
			alternate, record := symbol(b, idleDriver(b), "alternate"), symbol(b, r.Driver, cuda.EventRecord.Name)
			first, second := handle(r.Event(0)), handle(r.Event(0))
			ours := func() {
				for range spans {
					p.Start(context.Background(), s, "k").End()
				}
			}
			if name == "Next" {
				ours = func() {
					span := p.Start(context.Background(), s, "k")
					for range spans - 1 {
						span = span.Next("k")
					}
					span.End()
				}
			}
			inTurns(b, spans, func() { check(b, errors.Join(s.Synchronize(), p.Flush(r.Soon()))) }, ours, func() {
				check(b, r.Context.Do(func() error {
					return driver.Result(ccall.Direct(alternate, records, record, uintptr(s.Raw()), first, second)).Err()
				}))
			})
		})
	}
}

//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

// Against the least that Go can spend to reach C.
func BenchmarkAgainstCrossing(b *testing.B) {
	eachHotCall(b, func(b *testing.B) *fixture.Fixture { return fixture.Bare(b, idleDriver(b)) }, func(b *testing.B, r *fixture.Fixture, call hotCall) {
		nothing := symbol(b, r.Driver, "nothing")
		inTurns(b, callsInATurn, nil, call.ours, func() {
			for range callsInATurn {
				cgocall(nothing, nil)
			}
		})
	})
}

// inTurns reports the median of the pairs' ratios, with its 95% interval. A turn makes so many calls.
// Unless settle is nil, it runs after each, untimed.
func inTurns(b *testing.B, calls int, settle, ours, theirs func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var (
		times  [2][]float64
		ratios []float64
	)
	for pair := 0; b.Loop(); pair++ {
		for turn := range 2 {
			side := (pair + turn) % 2
			start := time.Now()
			[2]func(){ours, theirs}[side]()
			times[side] = append(times[side], float64(time.Since(start))/float64(calls))
			if settle != nil {
				settle()
			}
		}
		ratios = append(ratios, times[0][pair]/times[1][pair])
	}
	reach := 0.98 / math.Sqrt(float64(len(ratios))) // 1.96 standard deviations of the median's rank
	b.ReportMetric(quantile(times[0], 0.5), "ns/op")
	b.ReportMetric(quantile(times[1], 0.5), "their-ns")
	b.ReportMetric(quantile(ratios, 0.5), "times")
	b.ReportMetric(quantile(ratios, 0.5-reach), "low-times")
	b.ReportMetric(quantile(ratios, 0.5+reach), "high-times")
}
