// Package simload has workloads that can run for any number of rounds and have no race. They show how the
// simulator's race detector scales.
package simload

import (
	"errors"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// A Load is a program. Start returns a function that does one more round of it.
type Load struct {
	Name  string
	Start func(*fixture.Fixture) (round func())
}

// All lists them.
var All = []Load{
	{"pipeline", pipeline}, {"weights", weights}, {"newBuffers", newBuffers}, {"newStreams", newStreams}, {"graph", graph},
}

const size = 256

// pipeline passes eight parts of a buffer between two streams, and the host never waits.
func pipeline(r *fixture.Fixture) func() {
	a, b, x, n := r.Stream(), r.Stream(), make([]byte, 8*size), 0
	return func() {
		n++
		part := x[n%8*size:][:size]
		require.NoError(r.T, errors.Join(r.Sim.Work(a, 0, sim.Writes(part)), b.WaitStream(a), r.Sim.Work(b, 0, sim.Reads(part)), a.WaitStream(b)))
	}
}

// weights has eight streams read one buffer, and nothing ever waits.
func weights(r *fixture.Fixture) func() {
	var streams [8]*driver.Stream
	for i := range streams {
		streams[i] = r.Stream()
	}
	x := make([]byte, size)
	return func() {
		for _, s := range streams {
			require.NoError(r.T, r.Sim.Work(s, 0, sim.Reads(x)))
		}
	}
}

// newBuffers has a buffer for each round, which the host waits for.
func newBuffers(r *fixture.Fixture) func() {
	s := r.Stream()
	return func() {
		x := make([]byte, size)
		r.Sim.Host(sim.Writes(x))
		require.NoError(r.T, errors.Join(r.Sim.Work(s, 0, sim.Writes(x)), s.Synchronize()))
		r.Sim.Host(sim.Reads(x))
	}
}

// newStreams has a stream for each round, which nothing waits for.
func newStreams(r *fixture.Fixture) func() {
	x := make([]byte, size)
	return func() {
		s, err := r.Context.NewStream()
		require.NoError(r.T, errors.Join(err, r.Sim.Work(s, 0, sim.Reads(x)), s.Close()))
	}
}

// graph replays two branches that share a buffer.
func graph(r *fixture.Fixture) func() {
	a, b, x := r.Stream(), r.Stream(), make([]byte, size)
	g := r.Graph(a, func() {
		require.NoError(r.T, errors.Join(r.Sim.Work(a, 0, sim.Writes(x)), b.WaitStream(a),
			r.Sim.Work(a, 0, sim.Reads(x)), r.Sim.Work(b, 0, sim.Reads(x)), a.WaitStream(b)))
	})
	return func() { require.NoError(r.T, g.Launch(a)) }
}
