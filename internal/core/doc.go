// Package core has the handles that the public packages wrap, their lifetime, and the order of a
// stream's work. docs/architecture.md shows how the types fit together.
//
// A few words recur:
//
//   - A raw handle is CUDA's. A wrapper is the Go value that a user holds and closes: a [Context],
//     [Stream], [Event], [Graph] or [EventPool]. A state, such as [ContextState], is what all the
//     wrappers of one raw handle share.
//   - A wrapper is entered for each call on it, and its raw handle stays valid until that call exits.
//     Enter reports false if the wrapper is closed, nil or zero, and Unusable then gives the error.
//     handle.go has that mechanism.
//   - A call stalls if the driver can block it for as long as the GPU is busy, because another thread is
//     freeing memory or has filled a stream. Creating, destroying and recording can stall. Querying an event cannot.
//   - A private event is one that cuevent makes for itself, and that no user sees.
//   - Whatever needs a context to stay alive holds a reference to it. refs.go has the kinds.
//
// A public type is defined as a type here, as in "type Stream core.Stream", which lets the packages
// share them without exporting a way in. Exported fields, and the exported methods of embedded
// fields, would become public, so the wrappers have none. The public methods document the contracts.
package core
