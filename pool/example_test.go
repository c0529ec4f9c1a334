package pool_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/pool"
)

// One event orders any number of hand-overs between two streams.
func Example() {
	c, err := sim.New().Driver().Primary(0) // on a GPU, use driver.Load
	if err != nil {
		log.Fatal(err)
	}
	producer, err1 := c.NewStream()
	consumer, err2 := c.NewStream()
	p, err3 := pool.New(c, pool.Flags(event.NoTiming))
	if err := errors.Join(err1, err2, err3); err != nil {
		log.Fatal(err)
	}

	for range 1000 {
		e, err := p.Acquire()
		if err == nil {
			// The wait is bound to this recording, so e can go back at once.
			err = errors.Join(e.Record(producer), e.WaitAsync(consumer), e.Close())
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(p.Stats())
	fmt.Println(errors.Join(p.Close(), producer.Close(), consumer.Close(), c.Close()))
	// Output:
	// 1 idle, 0 in use, 1 created, 0 destroyed, 0 dropped
	// <nil>
}
