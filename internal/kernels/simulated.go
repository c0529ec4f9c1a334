package kernels

import (
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
)

// The speeds that the simulator pretends to have.
const (
	copyTimePerWord    = 30 * time.Nanosecond
	roundsInNanosecond = 50
)

type simulated struct{ gpu *sim.GPU }

// Simulate returns a Backend that does the work in Go.
func Simulate(g *sim.GPU) Backend { return simulated{g} }

func (k simulated) Spin(s *driver.Stream, d time.Duration) error { return k.gpu.Run(s, d) }

func (k simulated) Mix(s *driver.Stream, b Buffer, rounds int) error {
	mixed := Mixed(rounds)
	return k.gpu.RunFunc(s, time.Duration(b.length)*time.Duration(rounds)/roundsInNanosecond, func() {
		for i, x := range b.Words {
			b.Words[i] = mixed(x)
		}
	})
}

func (k simulated) Crash(s *driver.Stream) error { return k.gpu.Crash(s) }

func (simulated) HostBuffer(words int) (Buffer, error) {
	return Buffer{Words: make([]uint32, words), length: words}, nil
}

func (k simulated) DeviceBuffer(words int) (Buffer, error) { return k.HostBuffer(words) }

func (k simulated) Copy(s *driver.Stream, to, from Buffer) error {
	return k.gpu.RunFunc(s, time.Duration(to.length)*copyTimePerWord, func() { copy(to.Words, from.Words) })
}

func (simulated) Close() error { return nil }
