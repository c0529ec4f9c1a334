package sim

import (
	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

// A Graph is the work that a capture collected.
type Graph struct {
	gpu           *GPU
	streams       []*stream // capturing into it, the origin first
	steps         []step
	ruined, ended bool
}

// BeginCapture starts a graph capture on s, as another library would with
// cuStreamBeginCapture. Until EndCapture, work on s goes into the graph.
func (g *GPU) BeginCapture(s *driver.Stream) error {
	return g.withStream("sim.GPU.BeginCapture", s, func(s *stream) driver.Result {
		switch {
		case s == s.context.legacy:
			return cuda.ErrorStreamCaptureUnsupported
		case s.capture != nil:
			return cuda.ErrorIllegalState
		}
		s.capture = &Graph{gpu: g, streams: []*stream{s}}
		return cuda.Success
	})
}

// EndCapture ends the capture that began on s. If some call has ruined it, the
// error matches [driver.ErrCapturing].
func (g *GPU) EndCapture(s *driver.Stream) (graph *Graph, err error) {
	err = g.withStream("sim.GPU.EndCapture", s, func(s *stream) driver.Result {
		captured := s.capture
		if captured == nil || captured.streams[0] != s {
			return cuda.ErrorIllegalState
		}
		for _, s := range captured.streams {
			s.capture = nil
		}
		captured.ended, captured.streams = true, nil
		if captured.ruined {
			return cuda.ErrorStreamCaptureInvalidated
		}
		graph = captured
		return cuda.Success
	})
	return graph, err
}

// Launch queues the graph's work on s.
func (gr *Graph) Launch(s *driver.Stream) error {
	const op = "sim.Graph.Launch"
	if gr == nil || gr.gpu == nil {
		return core.Unusable(op, "graph", false)
	}
	return gr.gpu.withStream(op, s, func(s *stream) driver.Result {
		for _, st := range gr.steps {
			if r := gr.gpu.submit(s, st); r != cuda.Success {
				return r
			}
		}
		return cuda.Success
	})
}

func (gr *Graph) add(st step) driver.Result {
	if gr.ruined {
		return cuda.ErrorStreamCaptureInvalidated
	}
	gr.steps = append(gr.steps, st)
	return cuda.Success
}

func (gr *Graph) ruin(code driver.Result) driver.Result {
	gr.ruined = true
	return code
}

// implicitCaptures returns the captures that work on s would have to wait for.
func (s *stream) implicitCaptures() (graphs []*Graph) {
	if s == s.context.legacy {
		for other := range s.context.blocking {
			if other.capture != nil {
				graphs = append(graphs, other.capture)
			}
		}
	}
	return graphs
}

func (s *stream) ruinCaptures() (r driver.Result) {
	for _, gr := range s.implicitCaptures() {
		r = gr.ruin(cuda.ErrorStreamCaptureImplicit)
	}
	return r
}

// waitInCapture is a plain wait where s or the event is part of a capture.
func (s *stream) waitInCapture(e *recording) driver.Result {
	switch graph := e.capturedBy; {
	case graph != nil && graph.ended:
		return cuda.ErrorInvalidValue
	case s.capture == nil:
		s.capture, graph.streams = graph, append(graph.streams, s)
	case graph != s.capture && (graph != nil || e.point != nil):
		return s.capture.ruin(cuda.ErrorStreamCaptureIsolation)
	}
	return cuda.Success
}

func (g *GPU) streamIsCapturing(c driver.RawContext, raw driver.RawStream) (bool, driver.Result) {
	defer g.lock()()
	s, r := g.stream("use", c, raw)
	switch {
	case r != cuda.Success:
		return false, r
	case len(s.implicitCaptures()) > 0:
		return false, cuda.ErrorStreamCaptureImplicit
	}
	return s.capture != nil, r
}
