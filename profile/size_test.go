package profile_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
)

// attrOfSize returns an attribute that counts for n bytes, 40 of which are the slog.Attr itself.
func attrOfSize(n int) slog.Attr { return slog.String("k", strings.Repeat("v", n-41)) }

func numberedAttrs(n int) []slog.Attr {
	attrs := make([]slog.Attr, n)
	for i := range attrs {
		attrs[i] = slog.Int(strconv.Itoa(i), i)
	}
	return attrs
}

func sizeOfAttrs(attrs []slog.Attr) (n int) {
	for _, a := range attrs {
		n += 40 + len(a.Key)
		switch v := a.Value.Any().(type) {
		case string:
			n += len(v)
		case []byte:
			n += len(v)
		case []slog.Attr:
			n += sizeOfAttrs(v)
		}
	}
	return n
}

func TestThreeHundredNamesOfAMebibyteKeepLittleAndStayApart(t *testing.T) {
	r, common := fixture.Sim(t), strings.Repeat("n", 1<<20)
	p, rec := r.Profiler()
	before := fixture.LiveHeap()
	for i := range 300 {
		p.StartHost(t.Context(), common+strconv.Itoa(i)).End()
	}
	require.NoError(t, p.Flush(r.Soon()))
	assert.Less(t, fixture.LiveHeap()-before, int64(16<<20))
	assert.Len(t, rec.Stats(), 300)
	assert.Equal(t, profile.Losses{Truncated: 300}, rec.Losses())
}

func TestASpanAtTheLimitsIsKeptWhole(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	name, attr := strings.Repeat("n", 1<<10), attrOfSize(16<<10)
	got := endedRecord(r, p.Start(t.Context(), r.Stream(driver.Name(name)), name, attr))
	assert.Equal(t, []any{name, name, []slog.Attr{attr}}, []any{got.Name, got.Stream, got.Attrs})
	require.NoError(t, p.Flush(r.Soon()))
	assert.Zero(t, rec.Losses())
}

func TestASpanIsCountedAsTruncatedOnce(t *testing.T) {
	name, attr := strings.Repeat("n", 1<<10+1), attrOfSize(16<<10+1)
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	late, thrice := p.StartHost(t.Context(), "late"), p.StartHost(t.Context(), name, attr)
	late.SetAttrs(attr)
	late.SetAttrs(attr)
	thrice.SetAttrs(attr)
	for _, span := range []*profile.Span{late, thrice, p.StartHost(t.Context(), name), p.StartHost(t.Context(), "k", attr)} {
		got := endedRecord(r, span)
		assert.LessOrEqual(t, len(got.Name), 1<<10)
		assert.LessOrEqual(t, sizeOfAttrs(got.Attrs), 16<<10)
	}
	require.NoError(t, p.Flush(r.Soon()))
	assert.Equal(t, profile.Losses{Truncated: 4}, p.Losses())
	assert.Equal(t, profile.Losses{Truncated: 4}, rec.Losses())
}

func TestALongStreamNameIsShortenedInRecords(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	assert.Len(t, endedRecord(r, spanOf(r, p, r.Stream(driver.Name(strings.Repeat("s", 5000))), 0)).Stream, 1<<10)
}

func TestLongAttributesAreShortenedBeforeAnyIsLeftOut(t *testing.T) {
	r, long := fixture.Sim(t), strings.Repeat("x", 20<<10)
	p, _ := r.Profiler()
	attrs := []slog.Attr{slog.String("text", long), slog.Int(long, 1), slog.Any("bytes", []byte(long)), slog.Group("group", "text", long), slog.Int("last", 1)}
	got := endedRecord(r, p.StartHost(t.Context(), "k", attrs...)).Attrs
	require.Len(t, got, 5)
	for _, kept := range []any{got[0].Value.String(), got[1].Key, got[2].Value.Any(), got[3].Value.Group()[0].Value.String()} {
		assert.Len(t, kept, 1<<10)
	}
	assert.Equal(t, slog.Int("last", 1), got[4])
	assert.Len(t, attrs[3].Value.Group()[0].Value.String(), len(long), "the caller's group is as it was")
}

func TestAttributesWithNoRoomLeaveOneMark(t *testing.T) {
	r, attrs := fixture.Sim(t), numberedAttrs(1000)
	p, _ := r.Profiler()
	atOnce, oneByOne := p.StartHost(t.Context(), "k"), p.StartHost(t.Context(), "k")
	atOnce.SetAttrs(attrs...)
	for _, a := range attrs[:450] {
		oneByOne.SetAttrs(a)
	}
	for _, span := range []*profile.Span{p.StartHost(t.Context(), "k", attrs...), atOnce, oneByOne} {
		got := endedRecord(r, span).Attrs
		require.Greater(t, len(got), 300)
		assert.Equal(t, append(slices.Clone(attrs[:len(got)-1]), slog.String("(truncated)", "too many attributes")), got)
	}
}

func TestSetAttrsReplacesAKeyEvenAfterMoreThanFit(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	span := p.StartHost(t.Context(), "k", slog.String("status", "open"))
	span.SetAttrs(append(numberedAttrs(1000), slog.String("status", "done"))...)
	assert.Equal(t, "status=done", endedRecord(r, span).Attrs[0].String())
}

func TestARecorderCutsAnyAttributesToFitAndThenLeavesThem(t *testing.T) {
	long := strings.Repeat("x", 20<<10)
	piece := rapid.Map(rapid.SampledFrom([]int{0, 1, 1000, 1024, 1025, len(long)}), func(n int) string { return long[:n] })
	var draw func(t *rapid.T, depth int) []slog.Attr
	draw = func(t *rapid.T, depth int) []slog.Attr {
		attrs := make([]slog.Attr, rapid.IntRange(0, 2+6*depth).Draw(t, "attrs"))
		for i := range attrs {
			switch key := piece.Draw(t, "key"); rapid.IntRange(0, min(1+depth, 2)).Draw(t, "kind") {
			case 0:
				attrs[i] = slog.String(key, piece.Draw(t, "string"))
			case 1:
				attrs[i] = slog.Any(key, []byte(piece.Draw(t, "bytes")))
			default:
				attrs[i] = slog.GroupAttrs(key, draw(t, depth-1)...)
			}
		}
		return attrs
	}
	seeded.Check(t, func(t *rapid.T) {
		attrs := draw(t, 2)
		size, r := sizeOfAttrs(attrs), recorderOf(1, profile.Record{Attrs: attrs})
		kept := r.Records()[0]
		require.Equal(t, size > 16<<10, r.Losses().Truncated == 1)
		if size <= 16<<10 {
			require.Equal(t, size, sizeOfAttrs(kept.Attrs))
		}
		require.LessOrEqual(t, sizeOfAttrs(kept.Attrs), 16<<10)
		require.Zero(t, recorderOf(1, kept).Losses())
	})
}

func TestARecorderCutsRecordsFromElsewhere(t *testing.T) {
	long := strings.Repeat("x", 5000)
	r := recorderOf(3, profile.Record{Name: long}, profile.Record{Stream: long}, profile.Record{Links: make([]uint64, 5000)})
	got := r.Records()
	assert.Equal(t, []int{1024, 1024, 1024}, []int{len(got[0].Name), len(got[1].Stream), len(got[2].Links)})
	assert.Less(t, cap(got[2].Links), 5000)
	assert.Equal(t, profile.Losses{Truncated: 3}, r.Losses())
}

func TestARecorderKeeps64MiBOrAKiBForEachRecord(t *testing.T) {
	large := profile.Record{Attrs: []slog.Attr{attrOfSize(16 << 10)}}
	for limit, want := range map[int]int{100: 100, 65_536: 4096, 80_000: 5000} {
		r := recorderOf(limit, slices.Repeat([]profile.Record{large}, 5100)...)
		assert.Equal(t, want, len(r.Records()), limit)
		assert.EqualValues(t, 5100, r.Stats()[0].Count)
		assert.Zero(t, r.Losses())
	}
}

func TestARecorderKeepsTheLatestRecordsThatFit(t *testing.T) {
	const unit, room = 1 << 20, 64 // sizes are in MiB, and a frame counts for 8 bytes
	frames := make([]uintptr, (room+1)*unit/8)
	seeded.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 20).Draw(t, "limit")
		r := profile.NewRecorder(limit)
		var want []uint64
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 1, 16, 32, room, room + 1}), 1, 60).Draw(t, "sizes")
		held := 0
		for id, size := range sizes {
			r.Handle(context.Background(), profile.Record{ID: uint64(id), Stack: frames[:size*unit/8]})
			for want, held = append(want, uint64(id)), held+size; len(want) > limit || len(want) > 1 && held > room; want = want[1:] {
				held -= sizes[want[0]]
			}
			var got []uint64
			for _, rec := range r.Records() {
				if !rec.Notable {
					got = append(got, rec.ID)
				}
			}
			require.Equal(t, want, got)
		}
	})
}

func TestASlowSinksQueueHolds64MiBAndGetsItsRoomBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const fit, over = 4096, 10
		var stuck chan struct{}
		handled, large := 0, attrOfSize(16<<10)
		p := profile.New(profile.To(sinkFunc(func(context.Context, profile.Record) { <-stuck; handled++ })))
		defer p.Close()
		for round := 1; round <= 2; round++ {
			stuck = make(chan struct{})
			for range fit + over {
				p.StartHost(t.Context(), "large", large).End()
			}
			p.StartHost(t.Context(), "small").End()
			close(stuck)
			require.NoError(t, p.Flush(t.Context()))
			assert.Equal(t, round*(fit+1), handled)
			assert.Equal(t, profile.Losses{Undelivered: uint64(round * over)}, p.Losses())
		}
	})
}

func TestTheTextsOfValuesAndErrorsCountTowardsARecordersBytes(t *testing.T) {
	long := strings.Repeat("x", 16<<10-50)
	for _, large := range []profile.Record{{Attrs: []slog.Attr{slog.Any("k", []string{long})}}, {Err: errors.Join(errors.New(long))}} {
		assert.InDelta(t, 4100, len(recorderOf(10_000, slices.Repeat([]profile.Record{large}, 4200)...).Records()), 10)
	}
}

func TestReplaysFillOnlyTheirOwnRoomInASinksQueue(t *testing.T) {
	const spans, launches = 100, 90
	for name, test := range map[string]struct {
		annotate func(p *profile.Profiler, span *profile.Span)
		lost     int
	}{
		"attributes, which all replays share": {func(_ *profile.Profiler, span *profile.Span) { span.SetAttrs(attrOfSize(16 << 10)) }, 0},
		"links, of which each has a copy": {func(p *profile.Profiler, span *profile.Span) {
			for range 1023 {
				other := p.StartHost(context.Background(), "other")
				other.End()
				span.Link(other)
			}
		}, spans*launches - (64<<20-spans*(8*1023+1))/(8<<10)},
	} {
		inBubble(t, func(t *testing.T, r *fixture.Fixture) {
			stuck, handled := make(chan struct{}), map[string]int{}
			p := fixture.Keep(profile.New(profile.InGraphs(), profile.To(sinkFunc(func(_ context.Context, rec profile.Record) {
				<-stuck
				handled[rec.Name]++
			}))), nil)(r)
			s, other := r.Stream(), profile.New()
			g := r.Graph(s, func() {
				for range spans {
					span := p.Start(t.Context(), s, "k")
					test.annotate(other, span)
					span.End()
				}
			})
			for range launches {
				_, err := p.Launch(t.Context(), s, g, "launch")
				require.NoError(t, err)
			}
			time.Sleep(time.Second)
			p.StartHost(t.Context(), "request", attrOfSize(16<<10)).End()
			close(stuck)
			require.NoError(t, p.Flush(r.Soon()))
			assert.Equal(t, map[string]int{"k": spans*launches - test.lost, "launch": launches, "request": 1}, handled, name)
			assert.EqualValues(t, test.lost, p.Losses().Undelivered, name)
		})
	}
}
