// Package notable keeps the slowest and the failed spans, with their relatives, after a Recorder's ring has dropped them.
//
// A [Ranking] notes which spans of a name are worth keeping, as they arrive. A [Keeper] takes each record that leaves the ring, and
// now and then sweeps, much as a garbage collector does: it follows parents and links from the ranked spans, and drops what it does not reach.
// So the order in which a span and its relatives arrive does not matter, and a relative that several spans share is kept once.
//
// Times are on any clock that the caller likes, but must not be negative. Nothing here is safe for concurrent use.
package notable
