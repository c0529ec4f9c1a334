package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/loadcause"
	"github.com/cuevent/cuevent/loader"
)

const (
	closedModule = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.183.01  Sun May 12 19:39:15 UTC 2024\nGCC version:  gcc version 12.2.0 \n"
	openModule   = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.178.04  Release Build  (builder@host)\n"
)

// linuxHost is a machine with these files and NAME=value variables.
func linuxHost(description string) host {
	root, env := fstest.MapFS{}, map[string]string{}
	for item := range strings.FieldsSeq(description) {
		if name, value, ok := strings.Cut(item, "="); ok {
			env[name] = value
		} else {
			root[item] = &fstest.MapFile{Data: []byte(closedModule)}
		}
	}
	return inspectHost("linux", root, func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	})
}

func causesOf(problems []problem) (causes []string) {
	for _, p := range problems {
		causes = append(causes, p.Cause)
	}
	return causes
}

func TestDiagnosisNamesTheCause(t *testing.T) {
	const gpu = " dev/nvidiactl dev/nvidia3 proc/driver/nvidia/version"
	for _, c := range []struct{ attempts, host, want string }{
		{"not-found ok", "proc/self" + gpu, ""},
		{"stub dangling-link ok", "proc/self" + gpu, "stub dangling-link"},
		{"not-found", "proc/self", "no-driver"},
		{"stub not-found", "proc/self", "stub no-driver"},
		{"not-found", "proc/self" + gpu, "no-library"},
		{"not-found", "proc/self .dockerenv" + gpu, "no-library"},
		{"not-found", "proc/self .dockerenv proc/driver/nvidia/version", "container-without-gpu"},
		{"not-found", "proc/self run/.containerenv", "container-without-gpu"},
		{"not-found", "proc/self KUBERNETES_SERVICE_HOST=api", "container-without-gpu"},
		{"no-device", "proc/self .dockerenv dev/nvidiactl", "no-device container-without-gpu"},
		{"no-device", "proc/self .dockerenv dev/dxg", "no-device"},
		{"no-device not-found", "proc/self", "no-device"},
		{"no-device", "proc/self CUDA_VISIBLE_DEVICES=", "no-device hidden-devices"},
		{"no-device", "proc/self CUDA_VISIBLE_DEVICES=-1", "no-device hidden-devices"},
		{"no-device", "proc/self CUDA_VISIBLE_DEVICES=7" + gpu, "no-device hidden-devices"},
		{"no-device", "proc/self CUDA_VISIBLE_DEVICES=0", "no-device"},
		{"init-failed", "", "init-failed no-proc"},
		{"mismatch not-found", "proc/self" + gpu, "mismatch"},
		{"too-old not-found", "proc/self" + gpu, "too-old"},
		{"not-ready not-found", "proc/self" + gpu, "not-ready"},
		{"ignored not-found", "proc/self", "ignored no-driver"},
		{"no-glibc", ".dockerenv", "no-glibc"},
		{"unsupported-build", ".dockerenv", "unsupported-build"},
	} {
		var attempts []loader.Attempt
		for kind := range strings.FieldsSeq(c.attempts) {
			attempts = append(attempts, loader.Attempt{Path: "/lib/libcuda.so.1", Cause: kind, Reason: "why"})
		}
		assert.Equal(t, c.want, strings.Join(causesOf(diagnose(attempts, linuxHost(c.host))), " "), "%+v", c)
	}
}

func TestTheKernelModulesVersionIsRead(t *testing.T) {
	for banner, want := range map[string]string{closedModule: "535.183.01", openModule: "580.178.04", "": ""} {
		root := fstest.MapFS{"proc/driver/nvidia/version": {Data: []byte(banner)}}
		assert.Equal(t, want, inspectHost("linux", root, os.LookupEnv).kernelModule)
	}
}

func TestDoctorNeverAdvisesRemovingAFileThatTheUserNamed(t *testing.T) {
	problems := diagnose([]loader.Attempt{{Path: "go.mod", Source: "CUEVENT_LIBCUDA", Cause: loadcause.NotADriver}}, linuxHost(""))
	assert.Equal(t, []string{causeBadSetting}, causesOf(problems))
	assert.Contains(t, problems[0].Remedy, "Set CUEVENT_LIBCUDA")
}
