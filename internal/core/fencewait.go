package core

import "context"

// Wait parks until m has an outcome.
func (m *Fence) Wait(ctx context.Context) error {
	switch {
	case !m.opened():
		return Unusable("Fence.Wait", "fence", false)
	case ctx == nil:
		return NilContext("Fence.Wait")
	}
	return m.wait(ctx, nil)
}

// wait also ends when s, if there is one, is closed.
func (m *Fence) wait(ctx context.Context, s *Stream) error {
	if m.outcome.Load() != nil || m.c.poller.Spin(ctx, m.Poll) {
		return *m.outcome.Load()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var streamClosed <-chan struct{}
	if s != nil {
		streamClosed = s.life.Done()
	}
	m.addWatcher(+1)
	var err error
	select {
	case <-m.life.Done():
		return *m.outcome.Load() // release removes the watch
	case <-ctx.Done():
		err = ctx.Err()
	case <-streamClosed:
		err = s.Unusable(streamWait)
	}
	m.addWatcher(-1)
	return err
}

// Done returns a channel that is closed once m has an outcome.
func (m *Fence) Done() <-chan struct{} {
	if !m.opened() {
		done := make(chan struct{})
		close(done)
		return done
	}
	if outcome := m.outcome.Load(); outcome != nil {
		_ = m.settle(outcome) // whoever set it may not have closed the channel yet
	} else if !m.c.poller.Check(m.Poll) {
		m.keepPolled()
	}
	return m.life.Done()
}

// keepPolled has m polled until it has an outcome, whether or not anyone waits.
func (m *Fence) keepPolled() {
	if !m.keptPolled.Swap(true) {
		m.addWatcher(+1)
	}
}

// addWatcher keeps one watch for all who wait.
func (m *Fence) addWatcher(change int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch watchers := m.watchers.Add(change); {
	case watchers == 0:
		m.c.poller.Remove(&m.watch)
	case watchers == 1 && !m.life.Closed():
		m.c.poller.Add(&m.watch)
	}
}
