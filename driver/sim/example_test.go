package sim_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
)

func ExampleGPU_Work() {
	g := sim.New()
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	upload, errUpload := c.NewStream(driver.Name("upload"))
	compute, errCompute := c.NewStream(driver.Name("compute"))
	input := make([]float32, 256)

	err = errors.Join(errUpload, errCompute,
		g.Work(upload, time.Microsecond, sim.Writes(input)),
		// compute.WaitStream(upload) belongs here.
		g.Work(compute, time.Microsecond, sim.Reads(input)),
		upload.Close(), compute.Close(), c.Close())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(regexp.MustCompile(`\w+\.go:\d+`).ReplaceAllString(g.Check().Error(), "FILE:LINE"))
	// Output:
	// sim: race: stream "compute" reads 1024 bytes at FILE:LINE that stream "upload" writes at FILE:LINE, and nothing orders them: stream "compute" must wait for stream "upload" in between, with WaitStream, or WaitAsync of an event or a fence
}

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
