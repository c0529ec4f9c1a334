package core

// The last Close in a borrowed context hands that context back, and its owner may destroy it at any
// moment afterwards. But Close does not wait for the GPU, so fences may still be pending then, and
// other libraries' graphs may still hold the context. From then on:
//
//   - The driver is called only while the program is asking about one of those fences, which it may do
//     only while the context exists.
//   - Nothing is destroyed, since that can stall until after the context has gone. DropRefAfter postpones
//     it until the context is next wrapped, which proves that it still exists. If it never is, the driver
//     frees everything along with the context.

// handBack puts c in that condition.
func (c *ContextState) handBack() {
	c.refs.mu.Lock()
	c.refs.handedBack = true
	c.refs.mu.Unlock()
	c.Poller.Drain() // it may be polling for a wait that has ended
	if c.Conn.ContextID() == 0 {
		return // it could not be told from a later context at the same address
	}
	d, raw := c.driver, c.Conn.Context()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handedBack[raw] = append(d.handedBack[raw], c)
}

// drainIfHandedBack ends each of the program's calls on a fence. In a context that has been handed
// back, a poll that was made for that call must not outlast it.
func (c *ContextState) drainIfHandedBack() {
	if !c.refs.anyOpen.Load() && c.isHandedBack() {
		c.Poller.Drain()
	}
}

func (c *ContextState) isHandedBack() bool {
	c.refs.mu.Lock()
	defer c.refs.mu.Unlock()
	return c.refs.handedBack
}

// runPostponed destroys what c has postponed. A newer state of the same raw context calls it, and keeps that context alive meanwhile.
func (c *ContextState) runPostponed() {
	c.fences.pollAll()
	c.refs.mu.Lock()
	postponed := c.refs.postponed
	c.refs.postponed = nil
	c.refs.mu.Unlock()
	for _, destroy := range postponed {
		c.logFailure(destroy())
	}
	if c.phase() != released {
		c.handBack()
	}
}
