package driver_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestResultsMatchTheirKindAndNoOther(t *testing.T) {
	kinds := map[error][]driver.Result{
		driver.ErrNotReady:     {600},
		driver.ErrDeviceFault:  {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810},
		driver.ErrCapturing:    {900, 901, 902, 903, 904, 905, 906, 907, 908},
		driver.ErrUnsupported:  {801},
		driver.ErrUnavailable:  {34, 100},
		driver.ErrClosed:       nil,
		driver.ErrWrongContext: nil,
	}
	for code := range driver.Result(1000) {
		err := fmt.Errorf("wrapped: %w", &driver.Error{Op: "op", Code: code})
		assert.Equal(t, code != 0, errors.Is(err, code))
		for kind, codes := range kinds {
			assert.Equal(t, slices.Contains(codes, code), errors.Is(err, kind), "%v as %v", code, kind)
		}
	}
}

func TestResultsHaveNamesWithoutADriver(t *testing.T) {
	assert.NoError(t, driver.Result(0).Err())
	assert.EqualError(t, driver.Result(600).Err(), "CUDA_ERROR_NOT_READY (600)")
	assert.EqualError(t, driver.Result(700), "CUDA_ERROR_ILLEGAL_ADDRESS (700): device fault")
	assert.ErrorContains(t, driver.Result(0), "its Err method")
	assert.Equal(t, "CUresult(12345)", driver.Result(12345).String())
}

func TestAnErrorNamesItsCallAndCanPrintItsStack(t *testing.T) {
	var failing atomic.Bool
	r := fixture.Sim(t, fixture.Failing("StreamCreate", 2, &failing))
	failing.Store(true)
	_, err := r.Context.NewStream()

	var e *driver.Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, driver.Result(2), e.Code)
	const message = "cuevent: cuStreamCreateWithPriority: CUDA_ERROR_OUT_OF_MEMORY (2)"
	assert.Equal(t, message+" "+`"`+message+`"`, fmt.Sprintf("%v %q", err, err))
	assert.Regexp(t, `(?s)\(2\)\n.*TestAnErrorNamesItsCall.*errors_test.go:\d+`, fmt.Sprintf("%+v", err))
}

func TestAMissingEntryNamesTheVersionThatItNeeds(t *testing.T) {
	r := fixture.Sim(t, func(api *driver.API) { api.EventRecordWithFlags, api.StreamWaitValue64 = nil, nil })
	s, e := r.Stream(), r.Event(0)
	assert.NoError(t, e.RecordWithFlags(s, 0))
	err := e.RecordWithFlags(s, event.RecordExternal)
	assert.ErrorIs(t, err, driver.ErrUnsupported)
	assert.ErrorContains(t, err, "CUDA 11.1")
	_, err = event.NewGate(s)
	assert.ErrorIs(t, err, driver.ErrUnsupported)
	assert.ErrorContains(t, err, "CUDA 11.7")

	_, err = r.Driver.Symbol("cuLaunchKernel")
	assert.ErrorIs(t, err, driver.ErrUnsupported)
	assert.ErrorContains(t, err, "simulator")
	_, err = driver.New(driver.API{})
	assert.ErrorIs(t, err, driver.ErrUnsupported)
}

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	for _, v := range []any{
		(*driver.Driver)(nil), new(driver.Driver), (*driver.Context)(nil), new(driver.Context), (*driver.Stream)(nil), new(driver.Stream),
	} {
		fixture.AssertUnusable(t, v)
	}
	r := fixture.Sim(t)
	assert.ErrorContains(t, r.Context.Do(nil), "nil")
	assert.ErrorContains(t, r.Stream(nil).Wait(nil), "nil") //nolint:staticcheck // the mistake under test
}
