package profile

import (
	"cmp"
	"slices"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/conn"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// A usedGPU is a device that a log's header is to name. Its driver's version is asked for later, through calls, so that no request waits for that.
type usedGPU struct {
	driver.Device
	calls *conn.Conn
}

// noteGPU needs p.mu to be held.
func (p *Profiler) noteGPU(device *driver.Device, calls *conn.Conn) {
	for i := range p.gpus {
		if p.gpus[i].Ordinal == device.Ordinal {
			return
		}
	}
	p.gpus = append(p.gpus, usedGPU{*device, calls})
}

// noteGPUsOf notes all of a driver's devices as tracing begins, since a library may launch on any.
func (p *Profiler) noteGPUsOf(op string, d *core.Driver) {
	calls, _ := d.Conn(op)
	devices, _ := (*driver.Driver)(d).Devices() // of which there are none after either fails
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range devices {
		p.noteGPU(&devices[i], calls)
	}
}

func (f *follower) GPUs() []export.GPU {
	for _, p := range f.observed.alive() {
		p.mu.Lock()
		used := p.gpus
		p.mu.Unlock()
		for _, g := range used {
			i, known := slices.BinarySearchFunc(f.gpus, g.Ordinal, func(known export.GPU, ordinal int) int { return cmp.Compare(known.Ordinal, ordinal) })
			if !known {
				version, _ := g.calls.DriverGetVersion()
				f.gpus = slices.Insert(f.gpus, i, export.GPU{Device: g.Device, DriverVersion: version})
			}
		}
	}
	return f.gpus
}
