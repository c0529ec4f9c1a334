package gpulog

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/export"
)

const (
	defaultMaxBytes, leastMaxBytes = 256 << 20, 64 << 10

	// A span's record takes up to 32 ms to be read, and 50 ms more to get its kernels. A tick then writes it, within 132 ms
	// in all. One that has no record after pendingAge is written as it is, within 150 ms.
	tick, pendingAge = 50 * time.Millisecond, 100 * time.Millisecond

	// These are how long Profiler.Flush and Sink.Close wait for the disk.
	flushPatience, closePatience = 2 * time.Second, 5 * time.Second
)

// An Option changes what [Create] makes.
type Option func(*config) error

type config struct{ maxBytes int64 }

// MaxBytes limits the logs in the folder, of this process and all others, living or not. The default is 256 MiB, and the least is 64 KiB. A
// process keeps to its own limit as it begins a file, so give the same one to all that share a folder.
//
// The oldest files are deleted first, except for the last few megabytes of the runs that matter most: the latest that has ended, those that
// lasted long, and the first to crash in a loop of restarts. No other program's file is deleted or counted, nor is a log that has been renamed.
func MaxBytes(n int64) Option {
	return func(c *config) error {
		if n < leastMaxBytes {
			return errs.New("gpulog.MaxBytes", fmt.Sprintf("the limit of %d bytes is less than the least, which is %d", n, leastMaxBytes))
		}
		c.maxBytes = n
		return nil
	}
}

// A Sink is a [profile.Observer] that writes a log. It may serve several profilers, also from behind another sink, and its methods may be called from
// any goroutine. It does nothing in the background while they have no span in flight or in a graph. A nil or zero Sink does nothing.
//
// [profile.Profiler.Flush] and Close return once the records are in the file, or after two seconds if the disk is that slow.
type Sink struct {
	follower export.Follower[profile.Record, profile.Losses]
	ticks    worker.Repeater
	closed   atomic.Bool // is set with mu held
	closing  sync.Once
	closeErr error

	writes  worker.Queue[worker.Func] // makes every call that can wait for the disk
	files   *fileWriter               // belongs to writes
	trouble troubleLog

	looking sync.Mutex // is held while the follower is asked, and taken before mu

	mu          sync.Mutex // guards the fields below, and is never held while the disk is used
	out         outbox
	inHand      profile.Record // saves Handle from moving each record to the heap
	writeQueued bool
	kernels     kernelHold
	pending     pendingSet
	withholder  withholder
	written     writtenStatus
}

// Create returns a Sink that writes *.jsonl files in dir, and makes that if it is missing. Both are private to the user.
func Create(dir string, opts ...Option) (*Sink, error) {
	const op = "gpulog.Create"
	c := config{maxBytes: defaultMaxBytes}
	for _, opt := range opts {
		if opt != nil {
			if err := opt(&c); err != nil {
				return nil, err
			}
		}
	}
	if dir == "" {
		return nil, errs.New(op, "the folder has no name")
	}
	dir, err := filepath.Abs(dir) // since the program may change its directory
	if err != nil {
		return nil, errs.New(op, err.Error(), err)
	}
	s := &Sink{trouble: troubleLog{dir: dir}}
	s.ticks.Step = s.step
	s.follower = export.NewFollower(s, s.wake).(export.Follower[profile.Record, profile.Losses])
	s.out.init(c.maxBytes, &s.trouble)
	s.kernels.init(&s.out)
	s.pending.init(c.maxBytes, &s.out)
	s.files = newFileWriter(dir, c.maxBytes, s.appendOpening)
	if err := s.files.begin(0); err != nil {
		return nil, errs.New(op, err.Error(), err)
	}
	return s, nil
}

func (s *Sink) active() bool { return s != nil && s.files != nil }

// Observe implements [profile.Observer]. Behind a sink that does not pass it on, s finds a profiler with its first record, and so would
// miss a hang before then. It returns nil.
//
// Spans in flight come straight from the profiler, where another sink in front of s cannot redact them. So behind one, s writes
// them without their attributes and their errors' text, and unless Observe is passed on, with only those names that it has had in records.
func (s *Sink) Observe(p *profile.Profiler) (flushed func()) {
	if s.active() {
		s.follow(p, true)
	}
	return nil
}

// follow sees to it that s knows of p, which may be nil, and returns how its records come.
func (s *Sink) follow(p *profile.Profiler, observed bool) export.Route {
	if s.closed.Load() {
		return export.Direct
	}
	route, isNew := s.follower.Follow(p, observed)
	if isNew {
		p.Source().OnFlush(s.flush)
		s.wake()
	}
	return route
}

// Handle adds rec to the log. It never waits for the disk. A record that cannot be written, also after Close, is counted as
// Undelivered in the [profile.Losses] of the log and of its profiler.
func (s *Sink) Handle(ctx context.Context, rec profile.Record) {
	if !s.active() {
		return
	}
	source := profile.SourceOf(ctx)
	route := s.follow(source.Profiler(), false)
	defer s.wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	if route == export.Unannounced {
		s.withholder.notePassed(&rec)
	}
	s.inHand = rec
	s.add(source, &s.inHand)
	s.inHand = profile.Record{}
}

// add needs s.mu to be held.
func (s *Sink) add(source profile.Source, rec *profile.Record) {
	switch {
	case s.closed.Load(), logfile.Check(rec) != nil:
		s.out.countLost(source, 1)
	case rec.Kind != profile.KindSpan:
		s.kernels.add(source, rec)
	default:
		s.kernels.endSpan(rec)
		if added := s.out.addRecord(source, rec); added {
			s.pending.noteRecord(rec.ID)
		}
	}
	if s.out.isWorthWriting() {
		s.queueWrite()
	}
}

func (s *Sink) wake() {
	if !s.closed.Load() {
		s.ticks.Start(tick)
	}
}

// step is a tick. It returns the pause before the next, or 0 if there is nothing to wait for.
func (s *Sink) step() time.Duration {
	s.looking.Lock()
	defer s.looking.Unlock()
	if s.closed.Load() {
		return 0
	}
	busy := s.survey(pendingAge)
	if unsettled := s.writeOut(false); busy || unsettled {
		return tick
	}
	return 0
}

// survey writes what has had no record for age, and reports whether anything is in flight. s.looking is held.
func (s *Sink) survey(age time.Duration) (busy bool) {
	locked := func(f func()) {
		s.mu.Lock()
		defer s.mu.Unlock()
		f()
	}
	now := time.Now()
	locked(func() { s.pending.beginSurvey(now) })
	defer locked(s.pending.endSurvey)
	return s.follower.Survey(export.Survey[profile.Record]{
		Now: now, Age: age,
		KnownFinished: func(id uint64) (known bool) {
			locked(func() { known = s.pending.seeFinished(id) })
			return known
		},
		Found: func(rec *profile.Record, route export.Route) {
			locked(func() {
				s.kernels.notePending(rec)
				s.pending.see(s.withholder.apply(rec, route))
			})
		},
	})
}

// writeOut sends the sums, any status and the lines so far to the disk, and if last is true closes s. It reports whether there will be more to say
// even if nothing else happens. s.looking is held.
func (s *Sink) writeOut(last bool) (unsettled bool) {
	gpus, losses := describeGPUs(s.follower.GPUs()), s.follower.Losses()
	s.mu.Lock()
	defer s.mu.Unlock()
	if last {
		s.closed.Store(true)
	}
	s.kernels.writeSums()
	s.addStatus(gpus, logfile.Losses(losses).Plus(s.out.ownLosses), last)
	if s.out.isStuck() {
		s.trouble.report(errSlowDisk)
	}
	s.queueWrite()
	return s.pending.len() > 0
}

// queueWrite sees to it that a write takes the lines so far. s.mu is held.
func (s *Sink) queueWrite() {
	if !s.writeQueued && !s.out.isEmpty() {
		s.writeQueued = true
		s.writes.Push(s.write)
	}
}

// write is a job of s.writes.
func (s *Sink) write() {
	s.mu.Lock()
	batches := s.out.take()
	s.writeQueued = false
	s.mu.Unlock()
	var failure error
	for _, b := range batches {
		if failure == nil { // or else the next tick's lines will try again
			var wasDeleted bool
			if wasDeleted, failure = s.files.write(b); wasDeleted {
				s.trouble.report(errDeleted)
			}
		}
		s.mu.Lock()
		lost := s.out.release(b, failure) || s.out.hasGap
		s.mu.Unlock()
		if lost {
			s.wake() // to write the count
		}
	}
}

// flush is the last step of a profiler's Flush or Close. A fault of the disk is no error of those.
func (s *Sink) flush(ctx context.Context, _ time.Time) error {
	s.looking.Lock()
	if !s.closed.Load() {
		s.writeOut(false)
	}
	s.looking.Unlock()
	s.mu.Lock()
	stuck := s.out.isStuck()
	s.mu.Unlock()
	if stuck {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	done := s.writes.Flush(patience.Done())
	if done {
		return nil
	}
	if ctx.Err() == nil {
		s.trouble.report(errSlowDisk)
	}
	return ctx.Err()
}

// Close writes what s has and the spans that are still in flight, and marks the log as closed. Close its profilers first, so
// that it has all their records. It waits at most five seconds for the disk, and returns an error if that has cost any record.
// Later calls return the same.
func (s *Sink) Close() error {
	if !s.active() {
		return nil
	}
	s.closing.Do(func() { s.closeErr = s.close() })
	return s.closeErr
}

func (s *Sink) close() error {
	const op = "gpulog.Sink.Close"
	s.looking.Lock()
	s.survey(0)
	s.writeOut(true)
	s.looking.Unlock()
	var lastWrite error
	s.writes.Push(func() { lastWrite = s.files.close() })
	patience, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	done := s.writes.Flush(patience.Done())
	s.trouble.lines.Flush(patience.Done())

	s.mu.Lock()
	defer s.mu.Unlock()
	if done { // its profilers keep s alive
		s.kernels, s.pending, s.withholder, s.out.spare = kernelHold{}, pendingSet{}, withholder{}, nil
	}
	switch lost, cause := s.out.lostToDisk, s.out.lastFailure; {
	case !done:
		return errs.New(op, fmt.Sprintf("the disk has not answered in %v, and %d records have not been written", closePatience, lost+s.out.records), context.DeadlineExceeded)
	case lost > 0:
		return errs.New(op, fmt.Sprintf("%d records could not be written: %v", lost, cause), cause)
	case lastWrite != nil:
		return errs.New(op, "the end of the log could not be written: "+lastWrite.Error(), lastWrite)
	}
	return nil
}
