package core

import "context"

// Wait parks until f has an outcome.
func (f *Fence) Wait(ctx context.Context) error {
	switch {
	case !f.opened():
		return Unusable("Fence.Wait", "fence", false)
	case ctx == nil:
		return NilContext("Fence.Wait")
	}
	return f.wait(ctx, nil)
}

// wait also ends when s, if there is one, is closed.
func (f *Fence) wait(ctx context.Context, s *Stream) error {
	if f.outcome.Load() != nil || f.stream.c.Poller.Spin(ctx, f.Poll) {
		return *f.outcome.Load()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var streamClosed <-chan struct{}
	if s != nil {
		streamClosed = s.life.Done()
	}
	f.addWatcher(+1)
	var err error
	select {
	case <-f.life.Done():
		return *f.outcome.Load() // release removes the watch
	case <-ctx.Done():
		err = ctx.Err()
	case <-streamClosed:
		err = s.Unusable(streamWait)
	}
	f.addWatcher(-1)
	return err
}

// Done returns a channel that is closed once f has an outcome.
func (f *Fence) Done() <-chan struct{} {
	if !f.opened() {
		done := make(chan struct{})
		close(done)
		return done
	}
	if outcome := f.outcome.Load(); outcome != nil {
		_ = f.settle(outcome) // whoever set it may not have closed the channel yet
	} else if !f.stream.c.Poller.Check(f.Poll) {
		f.keepPolled()
	}
	return f.life.Done()
}

// keepPolled has f polled until it has an outcome, whether or not anyone waits.
func (f *Fence) keepPolled() {
	if !f.keptPolled.Swap(true) {
		f.addWatcher(+1)
	}
}

// addWatcher keeps one watch for all who wait.
func (f *Fence) addWatcher(change int32) {
	f.stream.mu.Lock()
	defer f.stream.mu.Unlock()
	switch watchers := f.watchers.Add(change); {
	case watchers == 0:
		f.stream.c.Poller.Remove(&f.watch)
	case watchers == 1 && change > 0 && !f.life.Closed():
		f.stream.c.Poller.Add(&f.watch)
	}
}
