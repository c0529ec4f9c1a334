package gpuotel_test

import (
	"errors"
	"log/slog"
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

func linked(name string, id uint64, links ...uint64) profile.Record {
	return profile.Record{Name: name, Device: -1, ID: id, Links: links, Start: queued, Duration: time.Millisecond}
}

// links returns, by name, the names that each ended span links to.
func (s *sdk) links() map[string][]string {
	names, links := map[trace.SpanID]string{}, map[string][]string{}
	for _, span := range s.spans.Ended() {
		names[span.SpanContext().SpanID()] = span.Name()
	}
	for _, span := range s.spans.Ended() {
		links[span.Name()] = nil
		for _, link := range span.Links() {
			links[span.Name()] = append(links[span.Name()], names[link.SpanContext.SpanID()])
		}
	}
	return links
}

func TestLinksAreMadeInEveryOrderOfArrival(t *testing.T) {
	records := []profile.Record{linked("request", 1, 2, 3, 2), linked("batch", 2, 1), linked("copy", 3)}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		s := newSDK(t, sdktrace.AlwaysSample())
		for _, i := range order {
			s.Handle(t.Context(), records[i])
		}
		require.Len(t, s.spans.Ended(), 3, order)
		assert.ElementsMatch(t, []string{"batch", "copy"}, s.links()["request"], order)
		assert.Equal(t, []string{"request"}, s.links()["batch"], order)
		for _, span := range s.spans.Ended() {
			assert.Equal(t, queued.Add(time.Millisecond), span.EndTime())
			assert.Empty(t, span.Attributes())
		}
	}
}

func TestLinksAreMadeBetweenConcurrentProfilers(t *testing.T) {
	const pairs = 500
	s := newSDK(t, sdktrace.AlwaysSample())
	var wg sync.WaitGroup
	for side := range uint64(2) {
		wg.Go(func() {
			for i := range uint64(pairs) {
				s.Handle(t.Context(), linked("span", 2*i+1+side, 2*i+2-side))
			}
		})
	}
	wg.Wait()
	flush(s.Sink)
	require.Len(t, s.spans.Ended(), 2*pairs)
	for _, span := range s.spans.Ended() {
		require.Len(t, span.Links(), 1)
	}
}

func TestASpanWaitsTenSecondsForItsLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t, sdktrace.AlwaysSample())
		s.Handle(t.Context(), linked("request", 1, 2))
		time.Sleep(9 * time.Second)
		assert.Empty(t, s.spans.Ended())
		time.Sleep(2 * time.Second)
		assert.Equal(t, []attribute.KeyValue{attribute.Int("cuevent.missing_links", 1)}, s.onlySpan(t).Attributes())

		s.Handle(t.Context(), linked("late", 2))
		assert.Equal(t, map[string][]string{"request": nil, "late": nil}, s.links())
	})
}

func TestWaitingSpansAreLimitedInBytes(t *testing.T) {
	for _, c := range []struct{ spans, text, mostHeld int }{{75_000, 0, 80 << 10}, {5500, 16 << 10, 5 << 10}} {
		synctest.Test(t, func(t *testing.T) {
			s := newSDK(t, sdktrace.AlwaysSample())
			attrs := []slog.Attr{slog.String("text", strings.Repeat("x", c.text))}
			for i := range uint64(c.spans) {
				rec := linked("request", i+1, 1<<40+i)
				rec.Attrs = attrs
				s.Handle(t.Context(), rec)
			}
			synctest.Wait()
			held := c.spans - len(s.spans.Ended())
			assert.Less(t, held, min(c.spans, c.mostHeld))
			assert.Greater(t, held, c.mostHeld/2)

			flush(s.Sink)
			assert.Equal(t, c.spans, len(s.spans.Ended()))
		})
	}
}

func TestOnlyRecentSpansCanBeLinkedTo(t *testing.T) {
	const recent = 16384
	synctest.Test(t, func(t *testing.T) {
		s := newSDK(t, sdktrace.AlwaysSample())
		for i := range uint64(2*recent + 1) {
			s.Handle(t.Context(), linked("batch", i+1))
		}
		synctest.Wait()
		s.spans.Reset()
		s.Handle(t.Context(), linked("request", 1<<40, 1, recent+2))
		time.Sleep(time.Minute)
		assert.Len(t, s.onlySpan(t).Links(), 1)
		assert.Contains(t, s.onlySpan(t).Attributes(), attribute.Int("cuevent.missing_links", 1))
	})
}

func TestFlushEndsTheSpansThatWaitForLinks(t *testing.T) {
	s := newSDK(t, sdktrace.AlwaysSample())
	p := profile.New(profile.To(s.Sink))
	defer p.Close()
	batch, open := p.StartHost(t.Context(), "batch"), profile.New()
	defer open.Close()
	elsewhere, request := open.StartHost(t.Context(), "not exported"), p.StartHost(t.Context(), "request")
	request.Link(batch)
	request.Link(elsewhere)
	request.End()
	batch.End()
	elsewhere.End()

	require.NoError(t, p.Flush(t.Context()))
	assert.Equal(t, map[string][]string{"request": {"batch"}, "batch": nil}, s.links())
}

// capture returns a graph of so many spans called "op", each around work of length d.
func capture(t testing.TB, p *profile.Profiler, gpu *sim.GPU, stream *driver.Stream, spans int, d time.Duration) *driver.Graph {
	g, err := stream.Capture(func() error {
		for range spans {
			span := p.Start(t.Context(), stream, "op")
			if err := gpu.Run(stream, d); err != nil {
				return err
			}
			span.End()
		}
		return nil
	})
	require.NoError(t, err)
	return g
}

func TestReplaysPushOutNoSpanThatCanBeLinkedTo(t *testing.T) {
	onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, gpu *sim.GPU, stream *driver.Stream) {
		g := capture(t, p, gpu, stream, 1000, 20*time.Microsecond)
		defer g.Close()
		request, load := p.StartHost(t.Context(), "request"), p.Start(t.Context(), stream, "load")
		load.End()
		request.Link(load)
		for range 35 {
			launch, err := p.Launch(t.Context(), stream, g, "step")
			require.NoError(t, errors.Join(err, g.Launch(stream), stream.Wait(t.Context())))
			request.Link(launch)
		}
		request.End()
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, append([]string{"load"}, slices.Repeat([]string{"step"}, 35)...), s.links()["request"])
	}, profile.InGraphs())
}

func TestTheLargestReplayKeepsItsLaunchWhicheverComesFirst(t *testing.T) {
	const spans = 65_534
	launch := profile.Record{Name: "launch", ID: 1, Queued: queued, Start: queued}
	for _, launchAt := range []uint64{0, spans - 1} {
		s := newSDK(t, sdktrace.AlwaysSample())
		for i := range uint64(spans) {
			if i == launchAt {
				s.Handle(t.Context(), launch)
			}
			s.Handle(t.Context(), profile.Record{Name: "op", ID: 2 + i, Parent: 1, Links: []uint64{1}, Start: queued})
		}
		flush(s.Sink)
		linked := 0
		for _, span := range s.spans.Ended() {
			if links := span.Links(); len(links) == 1 && links[0].SpanContext.Equal(span.Parent()) {
				linked++
			}
		}
		assert.Equal(t, spans, linked)
	}
}

func TestAChildThatLinksToItsParentIsNotTakenForAReplays(t *testing.T) {
	onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, gpu *sim.GPU, stream *driver.Stream) {
		g := capture(t, p, gpu, stream, 1000, 20*time.Microsecond)
		defer g.Close()
		first, second := p.StartHost(t.Context(), "first"), p.StartHost(t.Context(), "second")
		batch := p.Start(profile.NewContext(t.Context(), first), stream, "batch")
		batch.Link(first)
		second.Link(batch)
		batch.End()
		first.End()
		for range 35 {
			require.NoError(t, errors.Join(g.Launch(stream), stream.Wait(t.Context())))
		}
		require.NoError(t, p.Flush(t.Context()))
		second.End()
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, []string{"batch"}, s.links()["second"])
	}, profile.InGraphs())
}

func TestALinkToASpanThatIsStillRunningIsKept(t *testing.T) {
	onSimulator(t, func(t *testing.T, s *sdk, p *profile.Profiler, _ *sim.GPU, _ *driver.Stream) {
		request, batch := p.StartHost(t.Context(), "request"), p.StartHost(t.Context(), "batch")
		batch.Link(request)
		batch.End()
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, "batch", s.onlySpan(t).Name())
		request.End()
		require.NoError(t, p.Flush(t.Context()))
		assert.Equal(t, []string{"request"}, s.links()["batch"])
	})
}
