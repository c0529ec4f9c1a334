package core

// A timer is what a context keeps for timing spans.
type timer struct {
	clock clock
	pairs *Recycler[rawPair]
}

type rawPair struct{ start, end uintptr }

var timerSlot = NewSlot(UntilLastUser, newTimer)

func newTimer(c *ContextState) *timer {
	create := func() (p rawPair, err error) {
		if p.start, err = c.CreatePrivateEvent(0); err != nil {
			return p, err
		}
		if p.end, err = c.CreatePrivateEvent(0); err != nil {
			err = Join(err, c.DestroyPrivateEvent(p.start))
		}
		return p, err
	}
	destroy := func(p rawPair, _ ReleaseMode) error {
		return Join(c.DestroyPrivateEvent(p.start), c.DestroyPrivateEvent(p.end))
	}
	return &timer{clock: clock{c: c}, pairs: NewRecycler(c, MaxIdle, create, destroy)}
}

func (t *timer) Close() error { return Join(t.clock.close(), t.pairs.Close(Now)) }

// Prefill creates the clock's stream and events, and event pairs until n are idle.
func Prefill(op string, ctx *Context, n int) error {
	c, err := ctx.Enter(op)
	if err != nil {
		return err
	}
	defer ctx.Exit()
	t := timerSlot.Of(c)
	return Join(t.pairs.Fill(op, n), t.clock.prepare())
}
