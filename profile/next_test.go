package profile_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestNextLeavesNoGapAndKeepsTheContext(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		type key struct{}
		p, _ := r.Profiler(profile.Stacks(), profile.To(sinkFunc(func(ctx context.Context, _ profile.Record) {
			assert.Equal(t, 1, ctx.Value(key{}))
		})))
		s, ctx := r.Stream(), context.WithValue(t.Context(), key{}, 1)
		for _, first := range []*profile.Span{p.Start(ctx, s, "first"), p.StartHost(ctx, "first")} {
			second := first.Next("second")
			before, err := first.Result(r.Soon())
			require.NoError(t, err)
			for range 3 { // which would take the event that the two share, if it had been recycled
				other := p.Start(ctx, s, "other")
				r.Work(s, time.Millisecond)
				other.End()
				require.NoError(t, resultOf(r, other))
			}
			ended := time.Now()
			second.End()
			after, err := second.Result(r.Soon())
			require.NoError(t, err)

			assert.WithinDuration(t, before.Start.Add(before.Duration), after.Start, before.Uncertainty+after.Uncertainty)
			assert.Equal(t, []any{before.Device, before.Ended, ended.Sub(after.Queued)}, []any{after.Device, after.Queued, after.Duration})
			top, _ := runtime.CallersFrames(after.Stack).Next()
			assert.Contains(t, top.Function, "TestNextLeavesNoGap")
		}
	})
}

func TestNextOfASpanThatIsOverOrWasDropped(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, _ := r.Profiler()
		s := r.Stream()
		ended, failed := spanOf(r, p, s, time.Second), p.Start(t.Context(), s, "failed")
		require.NoError(t, resultOf(r, ended))
		p.Fail(errors.New("mine"))
		for _, span := range []*profile.Span{ended, failed} {
			next := span.Next("next")
			r.Work(s, time.Millisecond)
			next.End()
			got, err := next.Result(r.Soon())
			assert.Equal(t, []any{time.Millisecond, nil}, []any{got.Duration, err})
		}

		unsampled, _ := r.Profiler(profile.Sample(0))
		full, _ := r.Profiler(profile.MaxInFlight(1))
		first := full.Start(t.Context(), s, "first")
		for _, span := range []*profile.Span{nil, {}, unsampled.Start(t.Context(), s, "k"), first} {
			assert.ErrorIs(t, resultOf(r, span.Next("k").Next("k")), profile.ErrDropped)
		}
		assert.NoError(t, resultOf(r, first), "it is ended although the next is refused")
		assert.Equal(t, []profile.Losses{{Unsampled: 3}, {OverLimit: 2}}, []profile.Losses{unsampled.Losses(), full.Losses()})
	})
}

func TestAChainThatMeetsTheLimitRecoversWithItsNextStep(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.MaxInFlight(2))
		parent := p.StartHost(t.Context(), "parent")
		parent.End()
		ctx, s := profile.NewContext(t.Context(), parent), r.Stream(driver.Name("compute"))
		for stream, start := range map[string]func() *profile.Span{
			"":        func() *profile.Span { return p.StartHost(ctx, "before") },
			"compute": func() *profile.Span { return p.Start(ctx, s, "before") },
		} {
			span, filler := start(), p.StartHost(ctx, "filler")
			span = span.Next("refused")
			require.ErrorIs(t, resultOf(r, span), profile.ErrDropped)
			filler.End()
			got := endedRecord(r, span.Next("after"))
			require.NoError(t, p.Flush(r.Soon()))
			assert.Equal(t, []any{stream, rec.Records()[0].ID}, []any{got.Stream, got.Parent})
		}
		assert.Equal(t, profile.Losses{OverLimit: 2}, p.Losses())
	})
}
