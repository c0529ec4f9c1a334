package gpuotel_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

func child(name string, id, parent uint64) profile.Record {
	return profile.Record{Name: name, Device: -1, ID: id, Parent: parent, Queued: queued, Start: queued, Duration: time.Millisecond}
}

// parents returns, by name, the name of each ended span's parent. That is "" for a root, and "?" for a span that has not ended.
func (s *sdk) parents() map[string]string {
	type key struct {
		trace trace.TraceID
		span  trace.SpanID
	}
	names, parents := map[key]string{{}: ""}, map[string]string{}
	for _, span := range s.spans.Ended() {
		names[key{span.SpanContext().TraceID(), span.SpanContext().SpanID()}] = span.Name()
	}
	for _, span := range s.spans.Ended() {
		name, found := names[key{span.Parent().TraceID(), span.Parent().SpanID()}]
		if !found {
			name = "?"
		}
		parents[span.Name()] = name
	}
	return parents
}

func (s *sdk) named(t *testing.T, name string) sdktrace.ReadOnlySpan {
	for _, span := range s.spans.Ended() {
		if span.Name() == name {
			return span
		}
	}
	require.Fail(t, "no span has ended with the name", name)
	return nil
}

// appSpan starts and ends a span of the application's.
func (s *sdk) appSpan(ctx context.Context, name string, start time.Time) context.Context {
	ctx, span := s.traces.Tracer("app").Start(ctx, name, trace.WithTimestamp(start))
	span.End()
	return ctx
}

var missingParent = attribute.Bool("cuevent.missing_parent", true)

func TestAnyTreeIsMadeInAnyOrderOfArrival(t *testing.T) {
	const size = 40
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		s := newSDK(t, sdktrace.AlwaysSample())
		ctx := s.appSpan(t.Context(), "0", queued.Add(-time.Second))
		parents, links := map[string]string{"0": ""}, map[string][]string{"0": nil}
		for _, i := range random.Perm(size) {
			rec := child(fmt.Sprint(i+1), uint64(i+1), random.Uint64N(uint64(i+1)))
			rec.Links = []uint64{1 + random.Uint64N(size)}
			parents[rec.Name], links[rec.Name] = fmt.Sprint(rec.Parent), []string{fmt.Sprint(rec.Links[0])}
			s.Handle(ctx, rec)
		}
		require.Equal(t, parents, s.parents())
		require.Equal(t, links, s.links())
	}
}

func TestTheNearerOfTheParentAndTheApplicationsSpanWins(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	server := s.appSpan(t.Context(), "server", queued.Add(-time.Second))
	s.Handle(s.appSpan(server, "query", queued.Add(time.Microsecond)), child("inside", 2, 1))
	s.Handle(s.appSpan(t.Context(), "worker", queued.Add(-time.Hour)), child("handed over", 3, 1))
	s.Handle(s.appSpan(t.Context(), "tick", queued.Add(time.Hour)), child("taken up later", 5, 1))
	s.Handle(t.Context(), child("detached", 4, 1))
	s.Handle(server, child("request", 1, 0))
	assert.Equal(t, map[string]string{
		"server": "", "worker": "", "tick": "", "query": "server", "request": "server",
		"inside": "query", "handed over": "request", "taken up later": "request", "detached": "request",
	}, s.parents())
}

func TestChildrenOfAnUnsampledParentAreUnsampled(t *testing.T) {
	s := newSDK(t, sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.5)))
	for i := range uint64(100) {
		s.Handle(t.Context(), child(fmt.Sprint("child ", i), 2*i+2, 2*i+1))
		s.Handle(t.Context(), child(fmt.Sprint("parent ", i), 2*i+1, 0))
	}
	parents := s.parents()
	require.NotEmpty(t, parents)
	for i := range 100 {
		_, parentKept := parents[fmt.Sprint("parent ", i)]
		_, childKept := parents[fmt.Sprint("child ", i)]
		assert.Equal(t, parentKept, childKept)
	}
}

func TestAChildHasItsParentsTraceState(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	state, err := trace.ParseTraceState("vendor=1")
	require.NoError(t, err)
	remote := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceState: state})
	ctx := trace.ContextWithRemoteSpanContext(t.Context(), remote)
	s.Handle(ctx, child("step", 2, 1))
	s.Handle(ctx, child("request", 1, 0))
	assert.Equal(t, "request", s.parents()["step"])
	assert.Equal(t, state, s.named(t, "step").SpanContext().TraceState())
}

func TestATreeIsCutOnlyWhereAParentNeverComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t, sdktrace.AlwaysSample())
		ctx := s.appSpan(t.Context(), "server", queued.Add(-time.Second))
		s.Handle(ctx, child("op", 4, 3))
		time.Sleep(9 * time.Second)
		s.Handle(ctx, child("layer", 3, 2))
		s.Handle(ctx, child("step", 2, 1))
		assert.Len(t, s.spans.Ended(), 1)
		time.Sleep(2 * time.Second)
		assert.Equal(t, map[string]string{"op": "layer", "layer": "step", "step": "server", "server": ""}, s.parents())
		assert.Equal(t, []attribute.KeyValue{missingParent}, s.named(t, "step").Attributes())
		assert.Empty(t, s.named(t, "layer").Attributes())
	})
}

func TestRecordsThatAreTheirOwnAncestorsAreStillExported(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	for _, rec := range []profile.Record{child("a", 1, 2), child("b", 2, 1), child("self", 3, 3)} {
		s.Handle(t.Context(), rec)
	}
	flush(s.Sink)
	assert.Len(t, s.spans.Ended(), 3)
}

func TestAParentThatIsLongInFlightIsStartedEarly(t *testing.T) {
	bulky := []slog.Attr{slog.String("text", strings.Repeat("x", 16<<10))}
	for name, provoke := range map[string]func(*sdk, *profile.Profiler, profile.Record){
		"by time":  func(*sdk, *profile.Profiler, profile.Record) { time.Sleep(7 * time.Second) },
		"by flush": func(_ *sdk, p *profile.Profiler, _ profile.Record) { assert.NoError(t, p.Flush(context.Background())) },
		"by size": func(s *sdk, _ *profile.Profiler, step profile.Record) {
			for step.Attrs = bulky; len(s.spans.Ended()) < 3; s.Handle(context.Background(), step) {
				step.ID++
				require.Less(t, step.ID, uint64(1<<40+1000))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, _ *sim.GPU, _ *driver.Stream) {
				server, began := s.appSpan(t.Context(), "server", time.Now()), time.Now()
				request := p.StartHost(server, "request")
				id := p.InFlight()[0].ID
				time.Sleep(time.Second)
				s.Handle(s.appSpan(server, "query", time.Now()), child("inside", 1<<39, id))
				step := child("step", 1<<40, id)
				s.Handle(server, step)
				provoke(s, p, step)
				assert.Equal(t, map[string]string{"server": "", "query": "server", "inside": "query", "step": "?"}, s.parents())

				time.Sleep(time.Minute)
				request.SetAttrs(slog.Int("tokens", 9))
				request.End()
				require.NoError(t, p.Flush(t.Context()))
				assert.Subset(t, s.parents(), map[string]string{"step": "request", "request": "server"})
				span := s.named(t, "request")
				assert.Equal(t, []time.Time{began, time.Now()}, []time.Time{span.StartTime(), span.EndTime()})
				assert.Equal(t, []attribute.KeyValue{attribute.Int("tokens", 9)}, span.Attributes())
				assert.Empty(t, span.Links())
			})
		})
	}
}

func TestARequestsWholeTreeIsExported(t *testing.T) {
	for name, step := range map[string]time.Duration{"short": time.Millisecond, "with its parents started early": 20 * time.Second} {
		t.Run(name, func(t *testing.T) {
			onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, gpu *sim.GPU, stream *driver.Stream) {
				work := func(ctx context.Context, name string, d time.Duration) {
					defer p.Start(ctx, stream, name).End()
					require.NoError(t, gpu.Run(stream, d))
				}
				g, err := stream.Capture(func() error {
					layer := p.Start(t.Context(), stream, "layer")
					defer layer.End()
					work(profile.NewContext(t.Context(), layer), "attention", time.Millisecond)
					return gpu.Run(stream, step)
				})
				require.NoError(t, err)
				defer g.Close()

				ctx := s.appSpan(t.Context(), "server", time.Now())
				request := p.StartHost(ctx, "request")
				ctx = profile.NewContext(ctx, request)
				time.Sleep(time.Millisecond)
				p.StartHost(s.appSpan(ctx, "query", time.Now()), "parse").End()
				launch, err := p.Launch(ctx, stream, g, "decode")
				require.NoError(t, errors.Join(err, stream.Wait(ctx)))
				work(ctx, "copy", step) // which ends after its parent
				request.End()
				require.NoError(t, p.Flush(ctx))

				assert.Equal(t, map[string]string{
					"server": "", "query": "server", "parse": "query", "request": "server",
					"decode": "request", "layer": "decode", "attention": "layer", "copy": "request",
				}, s.parents())
				assert.Len(t, s.spans.Started(), 8)
				rec, err := launch.Result(ctx)
				require.NoError(t, err)
				decode := s.named(t, "decode")
				assert.Equal(t, rec.Duration, decode.EndTime().Sub(decode.StartTime()))
				assert.WithinDuration(t, rec.Start, decode.StartTime(), 5*time.Millisecond)
				assert.Equal(t, []string{"decode"}, s.links()["attention"])
			}, profile.InGraphs())
		})
	}
}

func TestAParentStartedEarlyIsInItsOwnContext(t *testing.T) {
	s := newSDK(t, sdktrace.ParentBased(sdktrace.NeverSample()))
	p := profile.New(profile.To(s.Sink))
	defer p.Close()
	caller := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled})
	request := p.StartHost(s.appSpan(trace.ContextWithRemoteSpanContext(t.Context(), caller), "server", time.Now()), "request")
	job := p.StartHost(profile.NewContext(t.Context(), request), "job")
	p.StartHost(profile.NewContext(t.Context(), job), "step").End()
	require.NoError(t, p.Flush(t.Context()))
	job.End()
	request.End()
	require.NoError(t, p.Flush(t.Context()))
	assert.Equal(t, map[string]string{"server": "?", "request": "server", "job": "request", "step": "job"}, s.parents())
	assert.Empty(t, s.links()["request"])
}

func TestAParentStartedEarlyIsStillFoundIfItIsDropped(t *testing.T) {
	type key struct{}
	s := newSDK(t, sdktrace.AlwaysSample())
	p := profile.New(profile.To(s.Sink))
	defer p.Close()
	func() {
		request := new(*profile.Span)
		*request = p.StartHost(context.WithValue(t.Context(), key{}, request), "request")
		p.StartHost(profile.NewContext(t.Context(), *request), "step").End()
		require.NoError(t, p.Flush(t.Context()))
		runtime.KeepAlive(request)
	}()
	require.Eventually(t, func() bool { runtime.GC(); return len(s.spans.Ended()) == 2 }, time.Minute, time.Millisecond)
	assert.Equal(t, map[string]string{"request": "", "step": "request"}, s.parents())
}

func TestFlushExportsWhatEndedBeforeItAndGivesUpNothingElse(t *testing.T) {
	onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, gpu *sim.GPU, stream *driver.Stream) {
		other := profile.New(profile.To(s.Sink))
		defer other.Close()
		require.NoError(t, gpu.Run(stream, time.Second))
		p.Start(t.Context(), stream, "awaited").End()
		require.NoError(t, gpu.Run(stream, 2*time.Second))
		childOfQueued := func(p *profile.Profiler, name string) (parent *profile.Span) {
			parent = p.Start(t.Context(), stream, "parent of "+name)
			p.StartHost(profile.NewContext(t.Context(), parent), name).End()
			return parent
		}
		before := childOfQueued(p, "before")
		childOfQueued(other, "another's").End()
		time.AfterFunc(time.Millisecond, func() { childOfQueued(p, "during").End() })

		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, map[string]string{"awaited": "", "before": ""}, s.parents())
		before.End()
		require.NoError(t, errors.Join(other.Flush(t.Context()), p.Flush(t.Context())))
		assert.Subset(t, s.parents(), map[string]string{"during": "parent of during", "another's": "parent of another's"})
	})
}

func TestFlushesDuringTrafficPartNoChildFromItsParent(t *testing.T) {
	const clients, requests = 8, 100
	s, gpu := newSDK(t, sdktrace.AlwaysSample()), sim.New()
	device, err := gpu.Driver().Primary(0)
	require.NoError(t, err)
	defer device.Close()
	p := profile.New(profile.To(s.Sink))
	defer p.Close()
	var wg sync.WaitGroup
	for range clients {
		stream, err := device.NewStream()
		require.NoError(t, err)
		defer stream.Close()
		wg.Go(func() {
			for range requests {
				request := p.StartHost(t.Context(), "request")
				ctx := profile.NewContext(t.Context(), request)
				p.StartHost(ctx, "parse").End()
				layer := p.Start(ctx, stream, "layer")
				p.Start(profile.NewContext(ctx, layer), stream, "op").End()
				assert.NoError(t, gpu.Run(stream, 300*time.Microsecond))
				layer.End()
				assert.NoError(t, stream.Wait(ctx))
				request.End()
				assert.NoError(t, p.Flush(ctx))
			}
		})
	}
	wg.Wait()
	orphans := 0
	for _, span := range s.spans.Ended() {
		if slices.Contains(span.Attributes(), missingParent) {
			orphans++
		}
	}
	assert.Equal(t, []int{4 * clients * requests, 0}, []int{len(s.spans.Ended()), orphans})
}

func TestFlushExportsAChildOfAnotherSinksSpan(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	p, other := profile.New(profile.To(s.Sink)), profile.New()
	defer p.Close()
	defer other.Close()
	parent := other.StartHost(t.Context(), "elsewhere")
	defer parent.End()
	p.StartHost(profile.NewContext(t.Context(), parent), "step").End()
	require.NoError(t, p.Flush(t.Context()))
	assert.Contains(t, s.onlySpan(t).Attributes(), missingParent)
}
