package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/loadcause"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/loader"
)

// problem is one thing that is wrong, and what to do about it.
type problem struct {
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
}

// The causes that doctor adds to the loader's. docs/deploy.md describes each one.
const (
	causeBadSetting   = "bad-setting"
	causeNoDriver     = "no-driver"
	causeNoLibrary    = "no-library"
	causeHidden       = "hidden-devices"
	causeContainer    = "container-without-gpu"
	causeNoProc       = "no-proc"
	causeHung         = "hung"
	causeDeviceFailed = "device-failed"
)

var remedies = map[string]string{
	loadcause.DanglingLink:      "The driver was upgraded or removed under this link. Run ldconfig or reinstall the driver; restart a container.",
	loadcause.NotADriver:        "Remove the file, or reinstall the NVIDIA driver. In a container image, leave libcuda out: the runtime mounts the host's.",
	loadcause.WrongArchitecture: "Use the driver's 64-bit library for this processor, or build the program for the library's.",
	loadcause.Unloadable:        "Check that this user can read the file, that its file system allows execution, and that the libraries it needs are installed.",
	loadcause.WorkingDirectory:  "Remove the empty or \".\" entry from LD_LIBRARY_PATH. To use this file, name it in CUEVENT_LIBCUDA.",
	loadcause.Stub:              "Take the toolkit's stubs folder off LD_LIBRARY_PATH, ld.so.conf and CUEVENT_LIBCUDA. The real library comes with the NVIDIA driver.",
	loadcause.TooOld:            "Upgrade the NVIDIA driver to release 450 or newer.",
	loadcause.Mismatch:          "If the driver was just upgraded, reboot. Otherwise use the library that came with the kernel module: take any compat folder off LD_LIBRARY_PATH and ld.so.conf.",
	loadcause.NoDevice:          "Check that nvidia-smi lists a GPU for this user. If it does not, load the kernel module or fix the permissions of /dev/nvidia*; on a cluster, ask the scheduler for a GPU.",
	loadcause.NotReady:          "On a machine with NVSwitch, start the fabric manager on the host, in the driver's version: systemctl start nvidia-fabricmanager. If it runs, wait until nvidia-smi -q shows the fabric as completed.",
	loadcause.InitFailed:        "Check that nvidia-smi works for this user, that the nvidia_uvm module is loaded, and what the kernel log says.",
	loadcause.Ignored:           "Install the driver where the system loader finds it, or have the program pass its path to driver.Open.",
	loadcause.NoGlibc:           "Run the same file on a system or image with glibc, such as debian:stable-slim or distroless/base. NVIDIA's driver works with no other C library, and gcompat is not enough.",
	loadcause.UnsupportedBuild:  "Build for linux/amd64, linux/arm64 or windows/amd64, without the nocuda tag. The simulator and the host profiler work in any build.",

	causeBadSetting:   "Set CUEVENT_LIBCUDA to the driver library or its folder, or unset it to search the usual places.",
	causeNoDriver:     "Install the NVIDIA driver; the CUDA toolkit is not needed. If its library is somewhere else, name it in CUEVENT_LIBCUDA.",
	causeNoLibrary:    "Install the driver's compute libraries of the same release. If they are somewhere else, name libcuda.so.1 in CUEVENT_LIBCUDA.",
	causeHidden:       "Unset CUDA_VISIBLE_DEVICES, or set it to numbers or UUIDs that nvidia-smi -L lists.",
	causeContainer:    "Start it with the GPU: docker run --gpus all, podman run --device nvidia.com/gpu=all, apptainer run --nv, or an nvidia.com/gpu limit in Kubernetes.",
	causeNoProc:       "Mount /proc.",
	causeHung:         "Look for Xid errors in the kernel log, and see whether nvidia-smi hangs too; the GPU may need a reset or the host a reboot. If it is only slow to start, run nvidia-persistenced, or raise -timeout.",
	causeDeviceFailed: "Check with nvidia-smi that the GPU is healthy, has free memory, and is not held by another process in exclusive mode.",
}

func newProblem(kind, reason string) problem {
	return problem{Cause: kind, Reason: text.Printable(reason), Remedy: remedies[kind]}
}

// deviceProblem explains a failure after the driver has started.
func deviceProblem(err error) problem {
	switch {
	case errors.Is(err, errHung):
		return newProblem(causeHung, err.Error())
	case errors.Is(err, driver.Result(cuda.ErrorSystemNotReady)):
		return newProblem(loadcause.NotReady, err.Error())
	}
	return newProblem(causeDeviceFailed, err.Error())
}

// searchHung explains a search that has not ended.
func searchHung(err error) problem {
	if path := loadcause.Initialising.Load(); path != nil {
		return newProblem(causeHung, fmt.Sprintf("cuInit in %s: %v", *path, err))
	}
	p := newProblem(causeHung, fmt.Sprintf("the search for the library: %v", err))
	p.Remedy = "Check for a network file system that does not answer, in CUEVENT_LIBCUDA or LD_LIBRARY_PATH."
	return p
}

// diagnose gives a problem for each file that the search passed over, and then
// whatever about the host explains a search that failed.
func diagnose(attempts []loader.Attempt, h host) (problems []problem) {
	for _, a := range attempts {
		switch {
		case a.Cause == loadcause.NotFound && a.Source == "CUEVENT_LIBCUDA":
			problems = append(problems, newProblem(causeBadSetting, "CUEVENT_LIBCUDA leads to "+a.Path+", which does not exist"))
		case a.Cause == loadcause.NotADriver && a.Source == "CUEVENT_LIBCUDA": // so nobody is told to remove a file of their own
			problems = append(problems, newProblem(causeBadSetting, "CUEVENT_LIBCUDA leads to "+a.Path+": "+a.Reason))
		case a.Cause != loadcause.NotFound && a.Cause != loadcause.OK:
			problems = append(problems, newProblem(a.Cause, strings.TrimPrefix(a.Path+": "+a.Reason, ": ")))
		}
	}
	met := func(causes ...string) bool {
		return slices.ContainsFunc(attempts, func(a loader.Attempt) bool { return slices.Contains(causes, a.Cause) })
	}
	switch {
	case met(loadcause.OK, loadcause.UnsupportedBuild, loadcause.NoGlibc):
	case met(loadcause.NoDevice, loadcause.InitFailed):
		problems = append(problems, h.whyNoDevice()...)
	case met(loadcause.TooOld, loadcause.Mismatch, loadcause.NotReady):
	case attempts[len(attempts)-1].Source != "CUEVENT_LIBCUDA": // the usual places were searched
		problems = append(problems, h.whyNoLibrary())
	}
	return problems
}

// whyNoDevice explains a real driver library that reaches no GPU.
func (h host) whyNoDevice() (problems []problem) {
	if value := h.visibleDevices; value != nil {
		// A list such as "0" is not to blame on a machine that has no GPU at all.
		hidesAny := *value == "" || !strings.ContainsRune("0123456789GM", rune((*value)[0]))
		if hidesAny || h.deviceFiles || !h.linux {
			problems = append(problems, newProblem(causeHidden, fmt.Sprintf("CUDA_VISIBLE_DEVICES is %q, which may hide every GPU", *value)))
		}
	}
	if h.container && !h.deviceFiles {
		problems = append(problems, containerWithoutGPU())
	}
	if h.noProc {
		problems = append(problems, newProblem(causeNoProc, "the driver needs /proc, which is not mounted"))
	}
	return problems
}

// whyNoLibrary explains a search that met no real driver library.
func (h host) whyNoLibrary() problem {
	switch {
	case h.container && !h.deviceFiles:
		return containerWithoutGPU()
	case h.container:
		p := newProblem(causeNoLibrary, "this container has a GPU but not the driver library")
		p.Remedy = "Start it through the NVIDIA Container Toolkit, with compute in NVIDIA_DRIVER_CAPABILITIES, or mount the host's libcuda.so.1."
		return p
	case h.kernelModule != "":
		return newProblem(causeNoLibrary, "kernel module "+h.kernelModule+" is loaded, but its library was not found")
	}
	return newProblem(causeNoDriver, "no NVIDIA driver was found")
}

func containerWithoutGPU() problem {
	return newProblem(causeContainer, "this is a container, and it has no GPU device files")
}
