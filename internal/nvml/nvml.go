// Package nvml reads a GPU's clock through NVIDIA's management library, which is installed with the
// driver. CUDA has no call for it, and a kernel that measured it would first have to be loaded, which
// holds up every stream.
package nvml

import (
	"runtime"
	"strings"

	"github.com/cuevent/cuevent/internal/ccall"
)

// GetClock is the function that reads the clock.
const GetClock = "nvmlDeviceGetClockInfo"

// A Library is NVML, initialised. It is never unloaded.
type Library struct {
	caller                          ccall.Caller
	getDevice, getClock, getReasons uintptr
}

// Open returns the NVML that goes with the CUDA driver at a path, or nil if there is none that works.
func Open(driverPath string) *Library {
	symbol := load(driverPath)
	if symbol == nil {
		return nil
	}
	l := &Library{getDevice: symbol("nvmlDeviceGetHandleByPciBusId_v2"), getClock: symbol(GetClock)}
	l.getReasons = symbol("nvmlDeviceGetCurrentClocksEventReasons")
	if l.getReasons == 0 {
		l.getReasons = symbol("nvmlDeviceGetCurrentClocksThrottleReasons") // its name before CUDA 12.2
	}
	f := ccall.Acquire()
	defer f.Release()
	if !l.call(f, symbol("nvmlInit_v2")) {
		return nil
	}
	return l
}

// call reports whether the function exists and has succeeded.
func (l *Library) call(f *ccall.Frame, fn uintptr, args ...uintptr) bool {
	return fn != 0 && l.caller.CallIn(f, fn, 0, 0, args...) == 0
}

// Clock returns the speed of the multiprocessors of the GPU at a PCI address, which a MIG instance
// shares with its parent, and the reasons for it if the GPU gives any.
func (l *Library) Clock(pciAddress string) (mhz int, reasons uint64, ok bool) {
	const multiprocessors = 1
	var pin runtime.Pinner
	defer pin.Unpin()
	f := ccall.Acquire()
	defer f.Release()
	if !l.call(f, l.getDevice, ccall.Text(&pin, pciAddress), f.Out(0)) || !l.call(f, l.getClock, uintptr(f.Word(0)), multiprocessors, f.Out(1)) {
		return 0, 0, false
	}
	if l.call(f, l.getReasons, uintptr(f.Word(0)), f.Out(2)) {
		reasons = f.Word(2)
	}
	return int(uint32(f.Word(1))), reasons, true
}

// ThrottleCauses describes the bits of Clock's reasons that mean the GPU was held back, or returns "". It leaves
// out being idle and a clock that someone has set, which are not faults of a measurement.
func ThrottleCauses(reasons uint64) string {
	const powerCap, hardware, softwareHeat, hardwareHeat, powerBrake = 0x4, 0x8, 0x20, 0x40, 0x80
	var names []string
	if reasons&powerCap != 0 {
		names = append(names, "the power cap")
	}
	if reasons&(softwareHeat|hardwareHeat) != 0 {
		names = append(names, "heat")
	}
	if reasons&powerBrake != 0 {
		names = append(names, "the power brake")
	}
	if reasons&(hardware|hardwareHeat|powerBrake) == hardware {
		names = append(names, "a hardware slowdown")
	}
	return strings.Join(names, " and ")
}
