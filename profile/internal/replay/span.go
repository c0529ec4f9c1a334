package replay

import (
	"cmp"
	"errors"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A Span is two marks in a graph. It gives a Run for each replay, from the call of Activate on.
type Span struct {
	graph              *graph
	startMark, endMark int // in the graph's own numbering, which is the order of their capture

	// graph.mu guards these.
	owner    Owner
	lastDone uint32 // the last replay that has given its result, or been counted as lost
	running  bool   // a replay is between the marks, and run describes it
	run      openRun
}

// An Owner takes the results of a Span. Its methods are called with locks held, so they must not block, run a
// user's code or call this package.
type Owner interface {
	// Ran gives the result of one replay.
	Ran(Run)
	// NoMoreRuns says why there will be no more. It may be called more than once.
	NoMoreRuns(why error)
}

// A Run is one replay of a Span.
type Run struct {
	Owner  Owner   // of the span
	Launch *Launch // nil unless the replay was announced
	ID     uint64

	// Queued is that of the Launch. With none it is zero, or for a run that has failed or is in progress, when that began.
	Queued, Start         time.Time
	Uncertainty, Duration time.Duration
	Progress              gputime.Progress
	Err                   error // if it is not nil, Start equals Queued

	// Capture is the same for all the spans of one graph, and no other in the context. Of two spans in it,
	// the one that was started later has the higher Position.
	Capture  uint64
	Position int
}

// An openRun is a Run that has reached its first mark.
type openRun struct {
	Run
	began     timedStamp
	unsampled bool
	// ambiguous means that a copy of the graph was in the span too, so the next stamp of its end may be that copy's.
	ambiguous bool
}

// Begin adds the first mark of a span to the capture on s, which has been entered. It can stall.
func (t *Tracker) Begin(op string, s *core.Stream) (*Span, error) {
	c := s.ContextState()
	if err := PrepareStamps(op, c); err != nil {
		return nil, err
	}
	s.State().Turn.Take() // so that the capture cannot end meanwhile
	defer s.State().Turn.End()
	id, raw, err := c.Conn.StreamGetCaptureInfo(s.Handle())
	if err != nil {
		return nil, err
	}
	g, err := t.follow(graphKey{c, id}, raw)
	if err != nil {
		return nil, err
	}
	mark, err := g.marks.add(op, s)
	return &Span{graph: g, startMark: mark}, err
}

// Next returns a span that begins at the mark where sp has ended.
func (sp *Span) Next() *Span { return &Span{graph: sp.graph, startMark: sp.endMark} }

// End adds the second mark, on the stream that sp began on.
func (sp *Span) End(op string, s *core.Stream) error {
	if !s.Enter() {
		return s.Unusable(op)
	}
	defer s.Exit()
	s.State().Turn.Take()
	defer s.State().Turn.End()
	id, _, err := s.ContextState().Conn.StreamGetCaptureInfo(s.Handle())
	switch {
	case err == nil && id == sp.graph.captureID:
		sp.endMark, err = sp.graph.marks.add(op, s)
	case err == nil, errors.Is(err, errs.ErrCapturing):
		err = errs.New(op, "the capture that the span began in has ended or been ruined", errs.ErrCapturing)
	}
	return err
}

// Activate follows a successful End. From now on, owner is given the span's runs.
func (sp *Span) Activate(owner Owner) {
	g := sp.graph
	g.mu.Lock()
	defer g.mu.Unlock()
	sp.owner = owner
	if g.endedBy != nil {
		owner.NoMoreRuns(g.endedBy)
		return
	}
	for len(g.boundaries) <= sp.endMark {
		g.boundaries = append(g.boundaries, boundary{})
	}
	g.boundaries[sp.startMark].starts, g.boundaries[sp.endMark].ends = sp, sp
	g.spans = append(g.spans, sp)
}

// ReadNow passes on the stamps so far, for a caller who is waiting for one of sp's runs. It never stalls.
func (sp *Span) ReadNow(cancel <-chan struct{}) { sp.graph.marks.read(cancel, readPatience) }

// The methods below are called with graph.mu held. They pair a start and an end by the number of their replay.

func (sp *Span) reachStart(s timedStamp, r *replay) {
	switch {
	case !isLater(s.replay, sp.lastDone): // it has been counted as lost
	case sp.running && isLater(sp.run.began.replay, s.replay):
		sp.run.ambiguous = true
	default:
		run := Run{
			Owner: sp.owner, Launch: r.launch, ID: sp.graph.tracker.listener.NewID(), Progress: gputime.Running,
			Capture: sp.graph.captureID, Position: sp.startMark,
		}
		if r.launch != nil {
			run.Queued = r.launch.Queued
		}
		run.Start, run.Uncertainty = s.place(run.Queued)
		sp.run, sp.running = openRun{Run: run, began: s, unsampled: r.unsampled, ambiguous: sp.running}, true
	}
}

func (sp *Span) reachEnd(s timedStamp) {
	if paired := sp.running && sp.run.began.replay == s.replay && !sp.run.ambiguous; !paired {
		sp.loseUpTo(s.replay)
		sp.run.ambiguous = true // if a later replay is still between the marks
		return
	}
	sp.loseUpTo(s.replay - 1)
	duration, err := s.since(sp.run.began)
	if err != nil {
		sp.failRun(err, gputime.Unknown)
		return
	}
	sp.run.Duration = duration
	sp.finishRun(gputime.Finished)
}

// loseUpTo counts as lost the replays up to this number that have given no result.
func (sp *Span) loseUpTo(number uint32) {
	if isLater(number, sp.lastDone) {
		sp.graph.tracker.listener.CountLost(uint64(number - sp.lastDone))
		sp.lastDone = number
	}
	if sp.running && !isLater(sp.run.began.replay, number) {
		sp.run, sp.running = openRun{}, false
	}
}

// failRun makes err the result of the replay that is between the marks.
func (sp *Span) failRun(err error, progress gputime.Progress) {
	sp.loseUpTo(sp.run.began.replay - 1)
	run := &sp.run
	run.Queued = cmp.Or(run.Queued, run.Start)
	run.Start, run.Uncertainty, run.Err = run.Queued, 0, err
	sp.finishRun(progress)
}

func (sp *Span) finishRun(progress gputime.Progress) {
	run := sp.run
	sp.run, sp.running, sp.lastDone = openRun{}, false, run.began.replay
	stoppedByFault := progress == gputime.Running || progress == gputime.Queued
	if run.unsampled && !stoppedByFault { // what a fault has stopped is evidence, so it is kept even then
		sp.graph.tracker.listener.CountUnsampled()
		return
	}
	run.Progress = progress
	sp.owner.Ran(run.Run)
}
