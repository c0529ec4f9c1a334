package profile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// paths gives each record as the names from its root down to it. A parent that has no record is "?".
func paths(records []profile.Record) (all []string) {
	byID := map[uint64]profile.Record{}
	for _, rec := range records {
		byID[rec.ID] = rec
	}
	for _, rec := range records {
		path := rec.Name
		for rec.Parent != 0 {
			parent, found := byID[rec.Parent]
			if !found {
				parent.Name = "?"
			}
			path, rec = parent.Name+"/"+path, parent
		}
		all = append(all, path)
	}
	return all
}

func TestAContextGivesItsSpanAsParentWhereverAndWheneverTheChildRuns(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	other := profile.New(profile.To(rec))
	request := p.StartHost(t.Context(), "request")
	ctx := profile.NewContext(t.Context(), request)
	model := p.Start(ctx, r.Stream(), "model")
	p.Start(profile.NewContext(ctx, model), r.Stream(), "first").Next("second").End()
	for _, inFlight := range p.InFlight() {
		assert.Equal(t, inFlight.Name != "request", inFlight.Parent != 0, inFlight.Name)
	}
	model.End()
	request.End()
	other.StartHost(ctx, "late").End()
	p.StartHost(t.Context(), "alone").End()
	require.NoError(t, errors.Join(p.Flush(r.Soon()), other.Close()))
	assert.ElementsMatch(t, []string{"request", "request/model", "request/model/first", "request/model/second", "request/late", "alone"}, paths(rec.Records()))
}

func TestASpanOfNoProfilerLeavesAContextAsItWas(t *testing.T) {
	closed := profile.New()
	require.NoError(t, closed.Close())
	for _, none := range []*profile.Span{nil, {}, closed.StartHost(t.Context(), "k"), (*profile.Profiler)(nil).StartHost(t.Context(), "k")} {
		assert.Same(t, t.Context(), profile.NewContext(t.Context(), none))
	}
	var none context.Context
	assert.NotNil(t, profile.NewContext(none, nil))
}

func TestSampleKeepsOrDropsAWholeTree(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		const requests = 400
		p, rec := r.Profiler(profile.Sample(0.25), profile.InGraphs())
		s := r.Stream()
		g := twoLayers(r, p, s)
		for range requests {
			request := p.StartHost(t.Context(), "request")
			ctx := profile.NewContext(t.Context(), request)
			model := p.Start(ctx, s, "model")
			_, err := p.Launch(profile.NewContext(ctx, model), s, g, "launch")
			model.End()
			request.End()
			require.NoError(t, errors.Join(err, p.Flush(r.Soon())))
		}
		counts := map[string]int{}
		for _, path := range paths(rec.Records()) {
			counts[path]++
		}
		kept := counts["request"]
		assert.InDelta(t, requests/4, kept, 60) // seven standard deviations
		assert.Equal(t, map[string]int{
			"request": kept, "request/model": kept, "request/model/launch": kept, "request/model/launch/layer 0": kept, "request/model/launch/layer 1": kept,
		}, counts)
		assert.Equal(t, profile.Losses{Unsampled: uint64(5 * (requests - kept))}, p.Losses())
	})
}

func TestTheChildrenOfASpanThatHadNoRoomGoToItsParent(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler(profile.MaxInFlight(2))
	request, filler := p.StartHost(t.Context(), "request"), p.StartHost(t.Context(), "filler")
	ctx := profile.NewContext(t.Context(), request)
	ctx = profile.NewContext(ctx, p.StartHost(ctx, "refused"))
	filler.End()
	p.StartHost(ctx, "child").End()
	request.End()
	require.NoError(t, p.Flush(r.Soon()))
	assert.Equal(t, []string{"filler", "request/child", "request"}, paths(rec.Records()))
}

func TestEachReplayHasATreeOfItsOwn(t *testing.T) {
	inBubble(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s, side := r.Stream(), r.Stream()
		warmUp := p.StartHost(t.Context(), "warm-up")
		g := r.Graph(s, func() {
			require.NoError(t, side.WaitStream(s))
			r.Work(s, time.Millisecond) // so the child on the other branch begins before its parent
			model := p.Start(profile.NewContext(t.Context(), warmUp), s, "model")
			ctx := profile.NewContext(t.Context(), model)
			p.Start(ctx, side, "early").End()
			p.Start(ctx, s, "layer").End()
			model.End()
			require.NoError(t, s.WaitStream(side))
		})
		warmUp.End()
		want := []string{"warm-up", "model", "model/early", "model/layer"}
		require.NoError(t, g.Launch(s))
		for i := range 2 {
			name := fmt.Sprint("launch ", i)
			_, err := p.Launch(t.Context(), s, g, name)
			require.NoError(t, err)
			want = append(want, name, name+"/model", name+"/model/early", name+"/model/layer")
		}
		require.NoError(t, p.Flush(r.Soon()))
		assert.ElementsMatch(t, want, paths(rec.Records()))
	})
}

func TestADroppedChildIsFoundEvenIfItsParentsContextPointsToIt(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	func() {
		type key struct{}
		held := new(request)
		ctx := context.WithValue(t.Context(), key{}, held)
		parent := p.StartHost(ctx, "parent")
		held.span = p.StartHost(profile.NewContext(ctx, parent), "child")
		parent.End()
	}()
	fixture.CollectUntil(t, func() bool { return len(rec.Records()) == 2 })
	assert.Equal(t, []string{"parent", "parent/child"}, paths(rec.Records()))
}
