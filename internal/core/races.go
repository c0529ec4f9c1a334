package core

import "sync"

// A RaceDetector is the part of the simulator that finds missing waits. To do that it must know which
// work the program has seen end, since the program may then use that work's buffers.
//
// The table's calls do not show that. cuevent queries its private events in the background, which tells
// the program nothing, and later answers the program from memory, with no call. So cuevent tells the
// detector directly. No method blocks.
type RaceDetector interface {
	// NameStream gives the name that the user has given a stream, for reports. "" takes it away.
	NameStream(stream uintptr, name string)
	// IgnoreQueries says that an event is private, so a query that finds it complete shows the program nothing.
	IgnoreQueries(event uintptr)
	// WorkBefore returns the work that a private event's present recording stands for.
	WorkBefore(event uintptr) SimulatedWork
	// NoteSpansSeen says that the program may now know of the end of every span that has run.
	NoteSpansSeen()
}

// SimulatedWork is the work before one recording of a private event. It stays valid after the event is used again.
type SimulatedWork interface {
	// NoteSeen says that the program has been told that the work has ended.
	NoteSeen()
	// OrderBefore says that the program has asked a stream to wait for the work. cuevent made no call for
	// that, because it knew that the work had ended, so the detector would otherwise report a missing wait.
	OrderBefore(context, stream uintptr)
}

// RaceDetectors has the RaceDetector of each raw context that is simulated. A context finds its own by its
// handle, since the table that it is called through may be a user's.
var RaceDetectors sync.Map

func raceDetectorOf(context uintptr) RaceDetector {
	value, _ := RaceDetectors.Load(context)
	detector, _ := value.(RaceDetector)
	return detector
}

// SimulatedWork returns the work before e's present recording, or nil unless its context is simulated.
func (e *PrivateEvent) SimulatedWork() SimulatedWork {
	if e.c.Races == nil {
		return nil
	}
	return e.c.Races.WorkBefore(e.Raw)
}
