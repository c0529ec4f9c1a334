// This program uses the library from outside its module; .ci/consumer runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

func main() {
	if _, err := driver.Load(); err != nil && !errors.Is(err, driver.ErrUnavailable) {
		log.Fatal(err)
	}
	gpu := sim.New()
	c, err := gpu.Driver().Primary(0)
	check(err)
	defer c.Close()
	s, err := c.NewStream()
	check(err)
	defer s.Close()
	p := profile.New()
	defer p.Close()

	span := p.Start(context.Background(), s, "work")
	check(gpu.Run(s, 2*time.Millisecond))
	span.End()
	r, err := span.Result(context.Background())
	check(err)
	if r.Duration < time.Millisecond {
		log.Fatalf("2ms of work took %v", r.Duration)
	}
	fmt.Println(r.Name, "took", r.Duration)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
