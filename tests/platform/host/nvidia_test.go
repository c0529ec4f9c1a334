//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

func nvidiaStub(t *testing.T) string {
	return nvidiaFile(t, "CUEVENT_TEST_CUDA", "lib/stubs/libcuda.so")
}

func nvidiaDriver(t *testing.T) string { return nvidiaFile(t, "CUEVENT_TEST_DRIVER", "") }

func TestEverySymbolResolvesInNVIDIAsLibraries(t *testing.T) {
	for name, path := range map[string]func(*testing.T) string{"stub": nvidiaStub, "driver": nvidiaDriver} {
		t.Run(name, func(t *testing.T) {
			lib, err := purego.Dlopen(path(t), purego.RTLD_NOW|purego.RTLD_LOCAL)
			require.NoError(t, err)
			for _, s := range cuda.Symbols {
				_, err := purego.Dlsym(lib, s.Name)
				assert.NoError(t, err)
			}
			assert.NoError(t, purego.Dlclose(lib))
		})
	}
}

// doctorWith runs the command at path with only this environment.
func doctorWith(t *testing.T, path string, env ...string) report {
	t.Helper()
	cmd := exec.Command(path)
	cmd.Env = env
	return doctor(t, cmd)
}

func TestDoctorKnowsNVIDIAsStub(t *testing.T) {
	stub, command := nvidiaStub(t), build(t, "")
	assert.Equal(t, []string{"stub"}, doctorWith(t, command, "CUEVENT_LIBCUDA="+filepath.Dir(stub)).causes())

	// Build scripts often link the stub to the driver's name and forget it.
	shadow, driver := t.TempDir(), fakecuda.New(t, fakecuda.Config{})
	require.NoError(t, os.Symlink(stub, filepath.Join(shadow, "libcuda.so.1")))
	r := doctorWith(t, command, "LD_LIBRARY_PATH="+shadow+":"+filepath.Dir(driver))
	assert.True(t, r.Usable)
	assert.Equal(t, []string{"stub"}, r.causes())
	assert.Equal(t, driver, r.Attempts[1].Path)
}

func TestDoctorKnowsNVIDIAsDriverWithoutAGPU(t *testing.T) { assertNoDevice(t, build(t, "")) }

// assertNoDevice runs a build of the command with NVIDIA's driver, from which every GPU is hidden.
func assertNoDevice(t *testing.T, command string) {
	library := nvidiaDriver(t)
	cmd := exec.Command(command)
	cmd.Env = []string{"CUEVENT_LIBCUDA=" + library, "CUDA_VISIBLE_DEVICES="}
	// With root's powers, the library would create device files on this machine.
	cmd.SysProcAttr = userNamespace(t)
	r := doctor(t, cmd)
	require.False(t, r.Usable)
	if _, err := os.Stat("/proc/driver/nvidia"); err == nil && r.Attempts[0].Cause == "mismatch" {
		t.Skip("CUEVENT_TEST_DRIVER is not the library of this machine's kernel module")
	}
	assert.Equal(t, "no-device", r.Attempts[0].Cause)
	assert.Contains(t, r.causes(), "hidden-devices")
	assert.Contains(t, r.Problems[0].Reason, "it stays loaded")
}
