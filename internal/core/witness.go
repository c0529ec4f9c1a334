package core

import "sync"

// A Witness is a simulator that follows what the program knows to have ended, in order to find races.
// The table's calls do not show that. cuevent queries its private events in the background, which tells
// the program nothing, and later answers from memory. No method blocks.
type Witness interface {
	// NameStream gives the name that the user has given a stream.
	NameStream(stream uintptr, name string)
	// Hide says that an event is private.
	Hide(event uintptr)
	// Recording returns a private event's present one.
	Recording(event uintptr) Witnessed
	// RevealSpans says that the program may know of every span that has run.
	RevealSpans()
}

// A Witnessed is one recording of a private event, and outlasts it.
type Witnessed interface {
	// Reveal says that the program has been told that it is complete.
	Reveal()
	// Precede says that a stream was not made to wait for it only because it is complete.
	Precede(context, stream uintptr)
}

// Witnesses has the Witness of each raw context that is simulated. A context finds its own by its
// handle, since the table that it is called through may be a user's.
var Witnesses sync.Map

func witnessOf(context uintptr) Witness {
	value, _ := Witnesses.Load(context)
	w, _ := value.(Witness)
	return w
}

// Witnessed returns the present recording of a private event, or nil unless c is simulated.
func (c *ContextState) Witnessed(event uintptr) Witnessed {
	if c.Witness == nil {
		return nil
	}
	return c.Witness.Recording(event)
}
