package main

import (
	"errors"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/examples/kernel"
)

// A device is what cuevent leaves to its user: memory and a kernel.
type device interface {
	Alloc(n int) ([]uint32, error)
	Free(words []uint32) error
	Launch(s *driver.Stream, words []uint32, delay time.Duration) error
	Copy(s *driver.Stream, dst, src []uint32, delay time.Duration) error
	// Touch says that the host is using some words, so that the simulator can find a missing wait.
	Touch(use sim.Use)
	Close() error
}

// open returns device 0 of the simulator g, or of the real driver if g is nil.
func open(g *sim.GPU) (*driver.Context, device, error) {
	if g != nil {
		c, err := g.Driver().Primary(0)
		return c, simulated{g}, err
	}
	d, err := driver.Load()
	if err != nil {
		return nil, nil, err
	}
	c, err := d.Primary(0)
	if err != nil {
		return nil, nil, err
	}
	k, err := kernel.Load(c)
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return c, hardware{k}, nil
}

type hardware struct{ *kernel.Kernel }

func (hardware) Touch(sim.Use) {}

// simulated does in Go what the kernel does, since the simulator runs no PTX.
type simulated struct{ gpu *sim.GPU }

func (simulated) Alloc(n int) ([]uint32, error) { return make([]uint32, n), nil }
func (simulated) Free([]uint32) error           { return nil }
func (simulated) Close() error                  { return nil }

func (d simulated) Touch(use sim.Use) { d.gpu.Host(use) }

func (d simulated) Launch(s *driver.Stream, words []uint32, delay time.Duration) error {
	if err := d.gpu.Work(s, delay, sim.Writes(words)); err != nil {
		return err
	}
	return d.gpu.RunFunc(s, 0, func() {
		for i := range words {
			words[i]++
		}
	})
}

func (d simulated) Copy(s *driver.Stream, dst, src []uint32, delay time.Duration) error {
	if err := d.gpu.Work(s, delay, sim.Reads(src), sim.Writes(dst)); err != nil {
		return err
	}
	return d.gpu.RunFunc(s, 0, func() { copy(dst, src) })
}
