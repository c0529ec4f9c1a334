package export

import (
	"time"

	"github.com/cuevent/cuevent/driver/api"
)

// A Follower gives package gpulog the losses, the GPUs and the spans in flight of any number of profilers, which it does not keep alive.
// The type parameters are as for a Snapshot.
type Follower[Record, Losses any] interface {
	// Follow takes a *profile.Profiler, and whether the sink has that from a call of Observe. It returns the route that the profiler had
	// when it was first followed, and reports whether this is the first time. It is quick if not.
	Follow(profiler any, observed bool) (route Route, isNew bool)
	Losses() Losses
	// GPUs returns those that the profilers have had spans on or traced, by ordinal. The caller must not change them.
	GPUs() []GPU
	// Survey looks for what has no record yet. It reports false if there can be nothing until the next call of wake.
	// Neither it nor GPUs may be called while a call of either is in progress.
	Survey(Survey[Record]) (busy bool)
}

// A Route is how a profiler's records reach a Follower's sink.
type Route int

// The routes.
const (
	Direct      Route = iota // the sink is one of the profiler's own
	Announced                // it is behind another, which has passed Observe on, if only by embedding it
	Unannounced              // it is behind another, and has found the profiler through a record
)

// A GPU is a device, with what Driver.Version says of its driver.
type GPU struct {
	api.Device
	DriverVersion int
}

// A Survey says what a Follower is to look for.
type Survey[Record any] struct {
	// It wants the spans and kernels that have been in flight for Age as of Now, and the spans that finished that long ago.
	Now time.Time
	Age time.Duration
	// KnownFinished reports whether Found has had a span as finished, which saves making its record again.
	KnownFinished func(id uint64) bool
	// Found is given each, as Profiler.InFlight would or else with StateFinished. It must not keep the pointer.
	Found func(*Record, Route)
}

// NewFollower returns a Follower for a sink. Each of its profilers calls wake, which must be very quick, whenever it has something new in flight.
// Package profile sets it as the program starts.
var NewFollower func(sink any, wake func()) any

// Freeze takes a *profile.Record that a user may have made, and cuts it down to a profiler's limits. Package profile sets it too.
var Freeze func(record any)
