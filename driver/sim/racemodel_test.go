package sim_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
)

// The model keeps every step of the host and of the streams as a node, and calls two uses ordered
// if there is a path between them. It knows nothing of time.

type modelNode struct {
	who    string
	after  []*modelNode
	closed bool // a gate
}

// ancestors includes n.
func (n *modelNode) ancestors(found map[*modelNode]bool) map[*modelNode]bool {
	if n != nil && !found[n] {
		found[n] = true
		for _, earlier := range n.after {
			earlier.ancestors(found)
		}
	}
	return found
}

func (n *modelNode) held() bool {
	for earlier := range n.ancestors(map[*modelNode]bool{}) {
		if earlier.closed {
			return true
		}
	}
	return false
}

// A modelUse has a node for each replay, if it is in a graph.
type modelUse struct {
	from, to  int
	write, on bool
	nodes     []*modelNode
}

const (
	defaultStream = 0 // and then two blocking streams
	firstFree     = 3
	modelStreams  = 6
	modelLanes    = 3
	modelBytes    = 12
)

// A modelStage is what a program runs on.
type modelStage struct {
	*scene
	streams, lanes []*driver.Stream
	events         [3]*event.Event
	fences         [3]*event.Fence
	gates          []*event.Gate
	graphs         []*driver.Graph
}

func (s *modelStage) uses(drawn []*modelUse) (uses []sim.Use) {
	for _, u := range drawn {
		if u.on && u.write {
			uses = append(uses, sim.Writes(s.x[u.from:u.to]))
		} else if u.on {
			uses = append(uses, sim.Reads(s.x[u.from:u.to]))
		}
	}
	return uses
}

// A modelProgram is drawn once, and run with different uses switched on.
type modelProgram struct {
	t     *rapid.T
	steps []func(*modelStage)
	uses  []*modelUse

	host           *modelNode
	tails          [modelStreams]*modelNode
	events, fences [3]*modelNode
	gates          []*modelNode
	graphs         []func(stream int)
}

func (p *modelProgram) pick(what string, n int) int { return rapid.IntRange(0, n-1).Draw(p.t, what) }

func (p *modelProgram) then(step func(*modelStage)) { p.steps = append(p.steps, step) }

func (p *modelProgram) onHost(after ...*modelNode) *modelNode {
	p.host = &modelNode{who: "the host", after: append(after, p.host)}
	return p.host
}

func (p *modelProgram) onStream(s int, after ...*modelNode) *modelNode {
	n := &modelNode{who: fmt.Sprintf(`stream "s%d"`, s), after: append(after, p.host, p.tails[s])}
	if s == defaultStream {
		n.who, n.after = "the default stream", append(n.after, p.tails[:firstFree]...)
	} else if s < firstFree {
		n.after = append(n.after, p.tails[defaultStream])
	}
	p.tails[s] = n
	return n
}

func (p *modelProgram) drawUses(nodes ...*modelNode) (uses []*modelUse) {
	for range 1 + p.pick("uses", 2) {
		from := p.pick("from", modelBytes)
		uses = append(uses, &modelUse{from: from, to: from + 1 + p.pick("length", modelBytes-from), write: p.pick("write", 2) == 1, nodes: nodes})
	}
	p.uses = append(p.uses, uses...)
	return uses
}

func (p *modelProgram) drawLength() time.Duration {
	return rapid.SampledFrom([]time.Duration{0, time.Microsecond, time.Millisecond, time.Second}).Draw(p.t, "takes")
}

// drawGraph forks every lane from the first, and joins them again at the end.
func (p *modelProgram) drawGraph() {
	type graphStep struct {
		lane, awaited int // it is work if those are the same
		length        time.Duration
		uses          []*modelUse
	}
	var steps []graphStep
	for lane := 1; lane < modelLanes; lane++ {
		steps = append(steps, graphStep{lane: lane})
	}
	for range p.pick("nodes", 8) {
		st := graphStep{lane: p.pick("lane", modelLanes), awaited: p.pick("awaited", 2*modelLanes)}
		if st.awaited >= modelLanes || st.awaited == st.lane {
			st.awaited, st.length, st.uses = st.lane, p.drawLength(), p.drawUses()
		}
		steps = append(steps, st)
	}
	for lane := 1; lane < modelLanes; lane++ {
		steps = append(steps, graphStep{awaited: lane})
	}
	p.then(func(s *modelStage) {
		s.graphs = append(s.graphs, s.Graph(s.lanes[0], func() {
			for _, st := range steps {
				if st.lane == st.awaited {
					s.ok(s.Sim.Work(s.lanes[st.lane], st.length, s.uses(st.uses)...))
				} else {
					s.ok(s.lanes[st.lane].WaitStream(s.lanes[st.awaited]))
				}
			}
		}))
	})
	var lastEnd *modelNode // replays of one graph never overlap
	p.graphs = append(p.graphs, func(stream int) {
		lanes := [modelLanes]*modelNode{p.onStream(stream, lastEnd)}
		for _, st := range steps {
			lanes[st.lane] = &modelNode{who: lanes[0].who, after: []*modelNode{lanes[st.lane], lanes[st.awaited]}}
			for _, u := range st.uses {
				u.nodes = append(u.nodes, lanes[st.lane])
			}
		}
		lastEnd = p.onStream(stream, lanes[0])
	})
}

// await has the host wait for n in one of two ways, which fail if a gate holds it.
func (p *modelProgram) await(n *modelNode, of func(*modelStage) waiter) {
	held, byQuery := n.held(), p.pick("by query", 2) == 1
	if !held {
		p.onHost(n)
	}
	p.then(func(s *modelStage) {
		switch {
		case byQuery:
			time.Sleep(time.Hour)
			require.Equal(s.T, !held, s.Complete(of(s)))
		case held:
			s.giveUp(of(s))
		default:
			s.ok(of(s).Wait(context.Background()))
		}
	})
}

func (p *modelProgram) open(gate int) {
	if n := p.gates[gate]; n.closed {
		n.closed, n.after = false, append(n.after, p.host)
		p.then(func(s *modelStage) { s.gates[gate].Open() })
	}
}

var modelSteps = []string{
	"work", "work", "work", "work", "host", "WaitStream", "WaitStream", "record", "fence", "event.WaitAsync", "fence.WaitAsync",
	"await event", "await fence", "await stream", "gate", "open", "launch", "sleep",
}

func (p *modelProgram) drawStep() {
	on, i := p.pick("stream", modelStreams), p.pick("which", len(p.events))
	switch step := rapid.SampledFrom(modelSteps).Draw(p.t, "step"); {
	case step == "work":
		uses, length := p.drawUses(p.onStream(on)), p.drawLength()
		p.then(func(s *modelStage) { s.ok(s.Sim.Work(s.streams[on], length, s.uses(uses)...)) })
	case step == "host":
		uses := p.drawUses(p.onHost())
		p.then(func(s *modelStage) { s.Sim.Host(s.uses(uses)...) })
	case step == "WaitStream":
		other := (on + 1 + p.pick("other", modelStreams-1)) % modelStreams
		p.onStream(on, p.onStream(other))
		p.then(func(s *modelStage) { s.ok(s.streams[on].WaitStream(s.streams[other])) })
	case step == "record":
		p.events[i] = p.onStream(on)
		p.then(func(s *modelStage) { s.ok(s.events[i].Record(s.streams[on])) })
	case step == "fence":
		p.fences[i] = p.onStream(on)
		p.then(func(s *modelStage) { s.fences[i] = s.Fence(s.streams[on]) })
	case step == "event.WaitAsync" && p.events[i] != nil:
		p.onStream(on, p.events[i])
		p.then(func(s *modelStage) { s.ok(s.events[i].WaitAsync(s.streams[on])) })
	// The wait for a finished fence is never queued, so on the default stream it would be no barrier.
	case step == "fence.WaitAsync" && p.fences[i] != nil && on != defaultStream:
		p.onStream(on, p.fences[i])
		p.then(func(s *modelStage) { s.ok(s.fences[i].WaitAsync(s.streams[on])) })
	case step == "await event" && p.events[i] != nil:
		p.await(p.events[i], func(s *modelStage) waiter { return s.events[i] })
	case step == "await fence" && p.fences[i] != nil:
		p.await(p.fences[i], func(s *modelStage) waiter { return s.fences[i] })
	case step == "await stream" && on >= firstFree:
		p.await(p.onStream(on), func(s *modelStage) waiter { return s.streams[on] })
	case step == "gate":
		p.gates = append(p.gates, p.onStream(on))
		p.tails[on].closed = true
		p.then(func(s *modelStage) { s.gates = append(s.gates, s.Hold(s.streams[on])) })
	case step == "open" && len(p.gates) > 0:
		p.open(p.pick("gate", len(p.gates)))
	case step == "launch":
		graph := i % len(p.graphs)
		p.graphs[graph](on)
		p.then(func(s *modelStage) { s.ok(s.graphs[graph].Launch(s.streams[on])) })
	case step == "sleep":
		length := p.drawLength()
		p.then(func(*modelStage) { time.Sleep(length) })
	}
}

func drawProgram(t *rapid.T) *modelProgram {
	p := &modelProgram{t: t}
	p.drawGraph()
	p.drawGraph()
	for range 20 + p.pick("steps", 60) {
		p.drawStep()
	}
	for gate := range p.gates {
		p.open(gate)
	}
	return p
}

// races describes, in both orders, those between u and the uses that are on.
func (p *modelProgram) races(u *modelUse) (found []string) {
	verbs := map[bool]string{false: " reads", true: " writes"}
	for _, v := range p.uses {
		if !v.on || !u.write && !v.write || u.to <= v.from || v.to <= u.from {
			continue
		}
		for _, m := range u.nodes {
			for _, n := range v.nodes {
				if !m.ancestors(map[*modelNode]bool{})[n] && !n.ancestors(map[*modelNode]bool{})[m] {
					a, b := m.who+verbs[u.write], n.who+verbs[v.write]
					found = append(found, a+", "+b, b+", "+a)
				}
			}
		}
	}
	return found
}

var andMore = regexp.MustCompile(`^sim: and \d+ more$`)

var raceSides = regexp.MustCompile(`^sim: race: (?:a graph on )?(.*?)(?: \(captured .*?\))?( reads| writes) .* that (?:a graph on )?(.*?)(?: \(captured .*?\))?( reads| writes) at .*`)

// run returns what Check reports, with races in the form of those of the model.
func (p *modelProgram) run(t *testing.T) []string {
	lines := problems(t, func(sc *scene) {
		s := &modelStage{scene: sc, streams: []*driver.Stream{sc.Context.DefaultStream()}}
		for i := 1; i < modelStreams; i++ {
			opts := []driver.StreamOption{driver.Name(fmt.Sprint("s", i))}
			if i < firstFree {
				opts = append(opts, driver.Blocking())
			}
			s.streams = append(s.streams, s.Stream(opts...))
		}
		for range modelLanes {
			s.lanes = append(s.lanes, s.Stream())
		}
		for i := range s.events {
			s.events[i] = s.Event(0)
		}
		for _, step := range p.steps {
			step(s)
		}
	})
	for i, line := range lines {
		lines[i] = raceSides.ReplaceAllString(line, "$1$2, $3$4")
	}
	return lines
}

// Nearly any random program has a race, so each is first cut down to the uses that have none. The
// others are then put back, one at a time and all together.
func TestCheckAgreesWithABruteForceModel(t *testing.T) {
	var quiet, racy int
	seeded.Check(t, func(rt *rapid.T) {
		p := drawProgram(rt)
		var left []*modelUse
		for _, u := range rapid.Permutation(p.uses).Draw(rt, "priority") {
			if u.on = true; len(p.races(u)) > 0 {
				u.on, left = false, append(left, u)
			}
		}
		require.Empty(rt, p.run(t), "a false alarm")
		quiet += len(p.uses) - len(left)

		try := func(uses ...*modelUse) {
			var want []string
			for _, u := range uses {
				u.on = true
				want = append(want, p.races(u)...)
			}
			got := slices.DeleteFunc(p.run(t), andMore.MatchString)
			require.NotEmpty(rt, got, "it missed all of %q", want)
			require.Subset(rt, want, got)
			for _, u := range uses {
				u.on = false
			}
			racy++
		}
		for _, u := range left[:min(len(left), 4)] {
			try(u)
		}
		if len(left) > 0 {
			try(left...)
		}
	})
	assert.Greater(t, quiet, 1000, "too few uses were ordered")
	assert.Greater(t, racy, 100, "too few programs had a race")
}
