package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/loadcause"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/loader"
)

// optionalFeatures are the newer symbols whose absence a user can notice.
var optionalFeatures = []struct {
	name   string
	symbol *cuda.Symbol
}{
	{"recording with flags", cuda.EventRecordWithFlags},
	{"UUIDs of MIG instances", cuda.DeviceGetUUIDV2},
	{"gates and held measurement", cuda.StreamWaitValue64},
	{"context IDs", cuda.CtxGetID},
	{"the newer elapsed-time call", cuda.EventElapsedTimeV2},
}

// examine searches for the driver and tries every device that it has.
func examine(h host) *report {
	r := &report{
		Version: moduleVersion(), Platform: platform, KernelModule: h.kernelModule,
		Features: []feature{}, Devices: []deviceReport{}, Problems: []problem{},
	}
	lib, err := loader.Find()
	attempts := lib.Attempts()
	if failure := (*loader.Error)(nil); errors.As(err, &failure) {
		attempts = failure.Attempts
	}
	for _, a := range attempts {
		r.Attempts = append(r.Attempts, attempt{text.Printable(a.Path), a.Source, a.Cause, text.Printable(a.Reason)})
	}
	r.Problems = append(r.Problems, diagnose(attempts, h)...)
	if err != nil {
		return r
	}

	r.Library, r.CUDA = text.Printable(lib.Path()), cuda.FormatVersion(lib.Version())
	for _, f := range optionalFeatures {
		_, err := lib.Lookup(f.symbol.Name)
		r.Features = append(r.Features, feature{f.name, f.symbol.Name, cuda.FormatVersion(f.symbol.Since), err == nil})
	}
	d, err := driver.Open(lib.Path())
	if err != nil {
		r.Problems = append(r.Problems, newProblem(loadcause.NotADriver, err.Error()))
		return r
	}
	r.tryDevices(d, h)
	return r
}

func (r *report) tryDevices(d *driver.Driver, h host) {
	devices, err := d.Devices()
	switch {
	case err != nil:
		r.Problems = append(r.Problems, newProblem(causeDeviceFailed, err.Error()))
	case len(devices) == 0:
		r.Problems = append(append(r.Problems, newProblem(loadcause.NoDevice, "the driver lists no GPU")), h.whyNoDevice()...)
	}
	for _, device := range devices {
		took, err := roundTrip(d, device.Ordinal)
		if err != nil {
			r.Problems = append(r.Problems, newProblem(causeDeviceFailed, fmt.Sprintf("device %d: %v", device.Ordinal, err)))
		}
		r.Usable = r.Usable || err == nil
		r.Devices = append(r.Devices, deviceReport{
			Ordinal: device.Ordinal, Name: text.Name(device.Name), UUID: device.UUID,
			ComputeCapability: fmt.Sprintf("%d.%d", device.Major, device.Minor),
			Usable:            err == nil, RoundTrip: took,
		})
	}
}

// roundTrip returns how long the host takes to record an event and see it complete.
func roundTrip(d *driver.Driver, ordinal int) (time.Duration, error) {
	c, err := d.Primary(ordinal)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	s, err := c.NewStream()
	if err != nil {
		return 0, err
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	// The first event also pays for waking the GPU, so the second is the one reported.
	var events [2]*event.Event
	var took time.Duration
	for i := range events {
		if events[i], err = event.New(c); err != nil {
			return 0, err
		}
		defer events[i].Close()
		began := time.Now()
		if err := events[i].Record(s); err != nil {
			return 0, err
		}
		if err := events[i].Wait(ctx); err != nil {
			return 0, err
		}
		took = time.Since(began)
	}
	if _, err := events[0].Elapsed(events[1]); err != nil {
		return 0, err
	}
	return took, nil
}
