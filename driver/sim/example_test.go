package sim_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
)

func ExampleGPU_Fault() {
	g := sim.New()
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	s := c.DefaultStream()
	if err := g.Run(s, time.Hour); err != nil {
		log.Fatal(err)
	}

	time.AfterFunc(time.Millisecond, func() { g.Fault(700) })
	fmt.Println("fault:", errors.Is(s.Wait(context.Background()), driver.ErrDeviceFault))

	_ = c.Close() // it reports the fault too
	fmt.Println("leaks:", g.Check())
	// Output:
	// fault: true
	// leaks: <nil>
}
