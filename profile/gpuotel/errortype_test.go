package gpuotel_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/profile"
)

func TestErrorTypeIsOneOfAFixedSet(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{fmt.Errorf("batch 7: %w", driver.ErrDeviceFault), "device_fault"},
		{driver.ErrCapturing, "capturing"},
		{driver.ErrClosed, "closed"},
		{driver.ErrWrongContext, "wrong_context"},
		{driver.ErrUnsupported, "unsupported"},
		{driver.ErrUnavailable, "unavailable"},
		{context.DeadlineExceeded, "deadline_exceeded"},
		{context.Canceled, "canceled"},
		{fmt.Errorf("allocate: %w", driver.Result(2)), "CUDA_ERROR_OUT_OF_MEMORY"},
		{driver.Result(123456), "_OTHER"},
		{errors.New("request 81 failed"), "_OTHER"},
		{(*fs.PathError)(nil), "_OTHER"},
	} {
		s, want := newSDK(t, sdktrace.AlwaysSample()), attribute.String("error.type", c.want)
		s.Handle(t.Context(), profile.Record{Name: "matmul", Err: c.err})
		assert.Contains(t, s.onlySpan(t).Attributes(), want)
		series := s.metric(t, "cuevent.span.failures").(metricdata.Sum[int64]).DataPoints[0].Attributes
		assert.Contains(t, series.ToSlice(), want)
	}
}
