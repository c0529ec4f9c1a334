package driver

import "github.com/cuevent/cuevent/internal/core"

// A Graph is work that [Stream.Capture] has collected, to be launched any number of times.
// What that work uses, such as memory and modules, must outlive its last launch.
type Graph core.Graph

func (g *Graph) core() *core.Graph { return (*core.Graph)(g) }

// Launch queues one replay of g on s, which must be of g's context. The replays of a graph run
// one after another, even on different streams. It can stall: see [Stream]. A capturing s gives
// [ErrCapturing], and its capture stays valid.
func (g *Graph) Launch(s *Stream) error { return g.core().Launch("Graph.Launch", s.core(), nil) }

// Raw returns the handle, which is valid until g is closed, or 0 if it is. From then on,
// dropping g without Close leaks the graph, since the handle may still be in use.
func (g *Graph) Raw() RawGraph { return RawGraph(g.core().Raw()) }

// Close refuses later calls, and destroys the graph after the last call in flight. Replays that
// are queued still run.
func (g *Graph) Close() error { return g.core().Close() }

// String describes g.
func (g *Graph) String() string { return g.core().String() }
