// Package core has what several public packages need: contexts, streams, fences, an
// event's lifetime and the Recycler. docs/architecture.md shows how they fit together.
//
// A public type is defined as a type here, as in "type Stream core.Stream", which lets
// the packages share them without exporting a way in. An exported field of such a type
// would become public, so they have none. The public methods document the contracts.
//
// A wrapper's Enter begins a call unless it is closed, nil or zero, and its handle stays
// valid until Exit. Unusable gives the error for a call that Enter has refused.
package core
