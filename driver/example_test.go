package driver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
)

// A program that can do without a GPU tells that case from other failures.
func ExampleLoad() {
	d, err := driver.Load()
	if errors.Is(err, driver.ErrUnavailable) {
		fmt.Println("running on the CPU:", err)
		return
	}
	devices, err := d.Devices()
	fmt.Println(devices, err)
}

func ExampleStream_Wait() {
	g := sim.New() // on a GPU, use driver.Load
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	s, err := c.NewStream(driver.Name("compute"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	defer s.Close()

	_ = g.Run(s, time.Hour) // on a GPU, launch a kernel on s.Raw()
	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	fmt.Println(s.Wait(ctx))
	// Output: context deadline exceeded
}

// Replacing an entry of the table makes one call fail.
func ExampleNew() {
	api := sim.New().API()
	api.StreamCreate = func(driver.RawContext, uint32, int) (driver.RawStream, driver.Result) { return 0, 2 }
	d, err := driver.New(api)
	if err != nil {
		log.Fatal(err)
	}
	c, err := d.Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	_, err = c.NewStream()
	fmt.Println(err)
	// Output: cuevent: cuStreamCreateWithPriority: CUDA_ERROR_OUT_OF_MEMORY (2)
}
