package gpukernels_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestKernelsEvictNoSpanAndAreAllSummed(t *testing.T) {
	small := profile.NewRecorder(4)
	traced(t, func(t *testing.T, r *rig) {
		r.infer("call", "k", ms)
		r.flush()
		for range 99 {
			r.kernel(r.s, "stray", ms)
		}
		r.flush(r.s)
		assert.Len(t, small.Records(), 1+1+4, "the call, its kernel since that is the slowest call, and the last kernels")
		assert.Len(t, small.Slowest("call", 1), 1)
		assert.Equal(t, uint64(99), small.Kernels()[0].Count)
	}, profile.To(small))
}

func TestARecorderBehindAnotherSinkSaysTheSame(t *testing.T) {
	type key struct{}
	behind, values := profile.NewRecorder(100), map[string]any{}
	traced(t, func(t *testing.T, r *rig) {
		time.Sleep(time.Second)
		r.callIn(context.WithValue(t.Context(), key{}, 7), "bert", func(context.Context) {
			r.kernel(r.s, "gemm", 3*ms)
			r.wait(r.s)
		})
		r.span(r.s, "span", "softmax", ms)
		r.flush()
		assert.Equal(t, r.rec.Records(), behind.Records())
		var direct, indirect strings.Builder
		require.NoError(t, r.rec.WriteTable(&direct))
		require.NoError(t, behind.WriteTable(&indirect))
		assert.Contains(t, direct.String(), "gemm")
		assert.Equal(t, direct.String(), indirect.String())
		assert.Equal(t, map[string]any{"bert": 7, "gemm": nil, "span": nil, "softmax": nil}, values)
	}, profile.To(sinkFunc(func(ctx context.Context, rec profile.Record) {
		values[rec.Name] = ctx.Value(key{})
		behind.Handle(ctx, rec)
	})))
}

func TestASinkThatPanicsMissesOnlyThatKernel(t *testing.T) {
	log, handled := fixture.CaptureLog(t), 0
	traced(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"good", "bad", "good", "bad", "good"} {
			r.kernel(r.s, name, ms)
		}
		r.flush(r.s)
		assert.Equal(t, 3, handled)
		assert.Len(t, r.rec.Records(), 5)
		assert.Equal(t, profile.Losses{Undelivered: 2}, r.p.Losses())
		assert.Equal(t, 1, strings.Count(log.String(), "panicked"))
	}, profile.To(sinkFunc(func(_ context.Context, rec profile.Record) {
		if rec.Name == "bad" {
			panic("no")
		}
		handled++
	})))
}

func TestASlowSinkMissesKernelsBeforeSpansAndHoldsUpNoOther(t *testing.T) {
	const kernels, spans = 1000, 9000
	synctest.Test(t, func(t *testing.T) {
		handled, resume := map[profile.Kind]int{}, make(chan struct{})
		r := newRig(t, profile.To(sinkFunc(func(_ context.Context, rec profile.Record) {
			<-resume
			handled[rec.Kind]++
		})))
		r.trace()
		for range kernels {
			r.kernel(r.s, "k", time.Microsecond)
		}
		pass(time.Second)
		for range spans {
			r.p.StartHost(t.Context(), "host").End()
		}
		pass(0)
		assert.Len(t, r.rec.Records(), kernels+spans)
		close(resume)
		r.flush()
		assert.Equal(t, spans, handled[profile.KindSpan])
		assert.Less(t, handled[profile.KindKernel], kernels)
		assert.Equal(t, profile.Losses{Undelivered: uint64(kernels - handled[profile.KindKernel])}, r.p.Losses())
	})
}
