package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// disturb is the other libraries of the soak's process. They stall the driver, capture, and
// lend a stream.
func (k *soak) disturb(ctx context.Context, s *driver.Stream, e *event.Event) (err error) {
	random := rand.New(rand.NewPCG(2, 0))
	for ; ctx.Err() == nil && err == nil; k.disturbances.Add(1) {
		switch api, c := k.Driver.API(), k.Context.Raw(); k.disturbances.Load() % 4 {
		case 0:
			address, r := api.MemAlloc(c, 4<<20)
			err = errors.Join(r.Err(), k.Spin(s, 2*time.Millisecond), api.MemFree(c, address).Err())
		case 1:
			err = k.Spin(s, 10*time.Millisecond)
			for i := 0; i < 1100 && err == nil; i++ {
				err = k.Spin(s, 0)
			}
		case 2:
			k.Within(func(r *fixture.Fixture) { err = captureUnderAWaiter(r, s, e) })
		case 3:
			err = k.borrowBriefly(s)
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	}
	return errors.Join(err, s.Wait(context.Background()))
}

func captureUnderAWaiter(r *fixture.Fixture, s *driver.Stream, e *event.Event) error {
	if err := errors.Join(r.Spin(s, time.Millisecond), e.Record(s)); err != nil {
		return err
	}
	waits := []func() error{
		fixture.Go(func() error { return e.Wait(context.Background()) }),
		fixture.Go(func() error { return s.Wait(context.Background()) }),
	}
	_, err := r.Capture(s, func() error {
		err := errors.Join(r.Spin(s, 0), e.Record(s))
		for _, wait := range waits { // before the end, since the driver crashes if that overlaps a record
			if result := wait(); result != nil && !errors.Is(result, event.ErrRerecorded) && !errors.Is(result, driver.ErrCapturing) {
				err = errors.Join(err, fmt.Errorf("beside a capture: %w", result))
			}
		}
		return err
	})
	return err
}

// borrowBriefly closes a borrowed stream and context under a waiter, through a Driver of their own.
func (k *soak) borrowBriefly(lent *driver.Stream) error {
	d, err := driver.New(k.Driver.API())
	if err != nil {
		return err
	}
	c, err := d.ContextOf(lent.Raw())
	if err != nil {
		return err
	}
	s, err := c.BorrowStream(lent.Raw())
	err = errors.Join(err, k.Spin(lent, time.Millisecond))
	wait := fixture.Go(func() error { return s.Wait(context.Background()) })
	time.Sleep(200 * time.Microsecond)
	err = errors.Join(err, s.Close(), c.Close())
	if result := wait(); !errors.Is(result, driver.ErrClosed) {
		err = errors.Join(err, result)
	}
	return err
}
