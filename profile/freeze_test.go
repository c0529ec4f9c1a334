package profile_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

type valuerFunc func() slog.Value

func (f valuerFunc) LogValue() slog.Value { return f() }

type changingError struct{ step int }

func (e *changingError) Error() string { return fmt.Sprint("step ", e.step) }

func TestAttributesKeepTheValuesThatTheyHadWhenTheyWereGiven(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	for way, give := range map[string]func(attrs []slog.Attr){
		"Start":    func(attrs []slog.Attr) { p.Start(t.Context(), r.Stream(), "k", attrs...).End() },
		"Next":     func(attrs []slog.Attr) { p.StartHost(t.Context(), "first").Next("k", attrs...).End() },
		"Handle":   func(attrs []slog.Attr) { rec.Handle(t.Context(), profile.Record{Attrs: attrs}) },
		"SetAttrs": func(attrs []slog.Attr) { s := p.StartHost(t.Context(), "k"); s.SetAttrs(attrs...); s.End() },
	} {
		shape, counts, bytes, err := []int{1, 2}, map[string]int{"a": 1}, []byte{1}, &changingError{1}
		members := []slog.Attr{slog.Int("n", 1), slog.Any("shape", shape)}
		give([]slog.Attr{
			slog.Any("shape", shape), slog.Any("counts", counts), slog.Any("bytes", bytes), slog.Any("err", err), slog.Any("none", nil),
			slog.GroupAttrs("group", members...), slog.Any("valuer", valuerFunc(func() slog.Value { return slog.GroupValue(members...) })),
		})
		shape[0], counts["a"], bytes[0], err.step, members[0] = 9, 9, 9, 9, slog.Int("n", 9)
		require.NoError(t, p.Flush(r.Soon()))
		records := rec.Records()
		assert.Equal(t, "[{shape [1 2]} {counts map[a:1]} {bytes [1]} {err step 1} {none <nil>} {group.n 1} {group.shape [1 2]} {valuer.n 1} {valuer.shape [1 2]}]",
			fmt.Sprint(text.Fields(records[len(records)-1].Attrs)), way)
	}
	assert.Zero(t, rec.Losses())

	bytes := []byte{1}
	rec.Handle(t.Context(), profile.Record{Name: "only bytes", Attrs: []slog.Attr{slog.Any("bytes", bytes)}})
	bytes[0] = 9
	assert.Equal(t, []byte{1}, rec.Slowest("only bytes", 1)[0].Attrs[0].Value.Any())
}

func TestPlainAttributesAndTheirGroupsTakeOneAllocationTogether(t *testing.T) {
	if fixture.Race {
		t.Skip("the race detector makes a sync.Pool drop things")
	}
	p := profile.New()
	defer p.Close()
	allocs := func(attrs ...slog.Attr) float64 {
		return testing.AllocsPerRun(200, func() { p.StartHost(context.Background(), "k", attrs...).End() })
	}
	assert.Equal(t, allocs()+1, allocs(slog.Int("n", 1000), slog.String("s", "text"), slog.Group("g", "d", 1.5, slog.Group("h", "b", true))))
}

func TestNothingIsResolvedForASpanThatTakesNoAttributes(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	never, _ := r.Profiler(profile.Sample(0))
	costly := slog.Any("k", valuerFunc(func() slog.Value { t.Error("resolved"); return slog.Value{} }))
	never.StartHost(t.Context(), "k", costly).SetAttrs(costly)
	ended := p.StartHost(t.Context(), "k")
	ended.End()
	ended.SetAttrs(costly)
}

func TestAValuerMayUseItsOwnSpanAndProfiler(t *testing.T) {
	r := fixture.Sim(t)
	p, _ := r.Profiler()
	span := p.StartHost(t.Context(), "k")
	span.SetAttrs(slog.Any("in flight", valuerFunc(func() slog.Value {
		span.SetAttrs(slog.Int("inner", 1))
		return slog.IntValue(len(p.InFlight()))
	})))
	assert.Equal(t, []slog.Attr{slog.Int("inner", 1), slog.Int("in flight", 1)}, endedRecord(r, span).Attrs)
}

func TestValuesThatAreHugeOrHoldThemselvesAreCutAndCounted(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	var endless valuerFunc
	endless = func() slog.Value { return slog.GroupValue(slog.Any("a", endless), slog.Any("b", endless)) }
	for name, value := range map[string]any{
		"a long slice": make([]float32, 1<<20), "a map in itself": loop, "an endless group": endless,
		"a long text": struct{ s string }{strings.Repeat("x", 1<<20)}, "a long error": errors.New(strings.Repeat("x", 1<<20)),
	} {
		r := fixture.Sim(t)
		p, _ := r.Profiler()
		late := p.StartHost(t.Context(), "k")
		late.SetAttrs(slog.Any("v", value))
		for _, span := range []*profile.Span{p.StartHost(t.Context(), "k", slog.Any("v", value)), late} {
			attrs := endedRecord(r, span).Attrs
			assert.Equal(t, "v", attrs[0].Key, name)
			assert.LessOrEqual(t, sizeOfAttrs(attrs), 16<<10, name)
		}
		assert.Equal(t, profile.Losses{Truncated: 2}, p.Losses(), name)
	}
}

func TestAnErrorKeepsTheTextThatItHadAndStillMatches(t *testing.T) {
	r := fixture.Sim(t)
	p, rec := r.Profiler()
	for way, fail := range map[string]func(error){
		"Span.Fail":     func(err error) { p.StartHost(t.Context(), "k").Fail(err) },
		"Profiler.Fail": func(err error) { defer p.StartHost(t.Context(), "k").End(); p.Fail(err) },
		"Handle":        func(err error) { rec.Handle(t.Context(), profile.Record{Err: err}) },
	} {
		kept := func(err error) error {
			fail(err)
			require.NoError(t, p.Flush(r.Soon()))
			records := rec.Records()
			return records[len(records)-1].Err
		}
		changing := &changingError{1}
		alone, joined := kept(changing), kept(errors.Join(changing, io.EOF))
		changing.step = 2
		assert.Equal(t, []string{"step 1", "step 1\nEOF"}, []string{alone.Error(), joined.Error()}, way)
		assert.ErrorIs(t, alone, changing, way)
		assert.ErrorIs(t, joined, io.EOF, way)
		assert.Equal(t, "<nil>", kept((*changingError)(nil)).Error(), way)
		for _, fixed := range []error{io.EOF, fmt.Errorf("a: %w", changing), context.DeadlineExceeded, syscall.EINVAL} {
			assert.True(t, kept(fixed) == fixed, "%s wrapped %v", way, fixed) //nolint:errorlint,testifylint // == is what is tested
		}
	}
}
