package conformance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// These are the recipes of docs/waiting.md for a Go step and for a gate. In each, another thread begins to
// free memory at the worst moment. Only a gate can hang them, and a timer opens each gate in the end.
func TestTheRecipesForAGoStepAreSafeBesideAFree(t *testing.T) {
	for name, recipe := range map[string]func(*testing.T, *fixture.Fixture, *driver.Stream, *free){
		"a step that calls CUDA": stepWithNoGate,
		"a step behind a gate":   stepBehindAGate,
		"queueing behind a gate": queueBehindAGate,
	} {
		t.Run(name, func(t *testing.T) {
			fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
				s := r.Stream()
				r.Work(s, 0) // a kernel's first launch may load its module
				require.NoError(t, s.Wait(r.Soon()))
				f := newFree(r)
				recipe(t, r, s, f)
				assert.NoError(t, s.Wait(r.Soon()))
				assert.NoError(t, f.wait())
			})
		})
	}
}

// firstKernel is long enough to be still running when the free has begun.
const firstKernel = 200 * time.Millisecond

func stepWithNoGate(t *testing.T, r *fixture.Fixture, s *driver.Stream, f *free) {
	other, e := r.Stream(), r.Event(0)
	step := func() error { return errors.Join(r.Spin(other, 0), e.Record(other), e.Wait(r.Soon())) }

	r.Work(s, firstKernel)
	f.begin()
	require.NoError(t, s.Wait(r.Soon()))
	require.NoError(t, step())
	r.Work(s, 0)
}

func stepBehindAGate(t *testing.T, r *fixture.Fixture, s *driver.Stream, f *free) {
	start := r.Recorded(s)
	r.Work(s, firstKernel)
	end := r.Recorded(s)
	step := func() error { // with the calls that the docs allow it
		assert.True(t, f.blocked(), "the free waits for the gate")
		_, queryErr := end.Query()
		_, elapsedErr := start.Elapsed(end)
		return errors.Join(queryErr, elapsedErr, end.Wait(context.Background()))
	}

	ready, gate := r.Fence(s), r.Hold(s)
	rescue := time.AfterFunc(fixture.Patience/3, gate.Open)
	f.begin()
	stepErr := fixture.Go(func() error {
		defer gate.Open()
		if err := ready.Wait(context.Background()); err != nil {
			return err
		}
		return step()
	})
	r.Work(s, 0)
	assert.NoError(t, stepErr())
	assert.True(t, rescue.Stop(), "the step was stuck until the gate was opened for it")
}

func queueBehindAGate(t *testing.T, r *fixture.Fixture, s *driver.Stream, f *free) {
	e := r.Event(0)

	gate := r.Hold(s)
	f.begin()
	timer := time.AfterFunc(100*time.Millisecond, gate.Open)
	assert.NoError(t, e.Record(s))
	gate.Open()
	assert.False(t, timer.Stop(), "the record did not stall, so nothing needed the timer")
}

// A free is a call of cuMemFree on a goroutine of its own.
type free struct {
	call func() driver.Result
	done chan driver.Result
}

func newFree(r *fixture.Fixture) *free {
	api, c := r.Driver.API(), r.Context.Raw()
	address, result := api.MemAlloc(c, 4<<20)
	require.Zero(r.T, result)
	return &free{func() driver.Result { return api.MemFree(c, address) }, make(chan driver.Result, 1)}
}

// begin returns once the call has blocked or finished.
func (f *free) begin() {
	go func() { f.done <- f.call() }()
	fixture.Settle()
}

func (f *free) blocked() bool { return len(f.done) == 0 }

func (f *free) wait() error {
	select {
	case result := <-f.done:
		return result.Err()
	case <-time.After(fixture.Patience):
		return errors.New("the free never returned")
	}
}
