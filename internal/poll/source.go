package poll

// A Source is something to wait for.
type Source interface {
	// Poll reports whether the source has finished, in any way, in which case it
	// has woken its own waiters. It must not stall or run a user's code.
	Poll() bool
	// Place says where it stands. A source can lose or gain its place, so it is asked at
	// each Add and after each Poll that reports false. It must take no lock.
	Place() Place
}

// A Marker is a Source that stands for nothing but its place, so others can answer for it.
type Marker interface {
	// Reached reports whether it has finished by being reached.
	Reached() bool
	// Pass says that its place has been reached, which saves the next Poll a query.
	Pass()
}

// A Lender is a Source that a bell can be set behind.
type Lender interface {
	// Lend calls use with the source's event, unless that no longer stands for its place.
	Lend(use func(event uintptr))
}

// A Place is where a Source stands in the order of a stream's work. It must be exact,
// since a watch is not polled while one before it is unfinished. With Stream 0, nothing
// is known, and the watch gets a lane of its own.
type Place struct{ Stream, Position uint64 }

// A Watch is a Source's entry in a Poller. Its exported fields must not change once it is added.
type Watch struct {
	Source Source
	Lazy   bool // nobody is waiting, so a few milliseconds do not matter; only with the zero Place

	index int32 // in lane.watches
	lane  *lane // nil unless added
}
