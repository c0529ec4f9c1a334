//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// nvidiaFile returns the file that variable names, or one below that folder.
func nvidiaFile(t *testing.T, variable, below string) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		testtool.Missing(t, "needs NVIDIA's files: set %s", variable)
	}
	path := filepath.Join(os.Getenv(variable), below)
	require.FileExists(t, path)
	return path
}

func header(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(nvidiaFile(t, "CUEVENT_TEST_CUDA", "include/"+name))
	require.NoError(t, err)
	return string(content)
}

// requireInC has the C compiler check each constant expression against NVIDIA's
// headers. The internal mode declares each function by its exported name,
// where otherwise a macro would redirect it to the newest version.
func requireInC(t *testing.T, conditions []string) {
	t.Helper()
	require.NotEmpty(t, conditions)
	source := "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n#include <cudaTypedefs.h>\n"
	for _, c := range conditions {
		source += fmt.Sprintf("_Static_assert(%s, %q);\n", c, c)
	}
	file := filepath.Join(t.TempDir(), "check.c")
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	output(t, nil, "cc", "-fsyntax-only", "-w", "-I", filepath.Dir(nvidiaFile(t, "CUEVENT_TEST_CUDA", "include/cuda.h")), file)
}

// constants returns the value of each exported constant in a package whose
// constants need no import.
func constants(t *testing.T, pkg string) map[string]string {
	var files []*ast.File
	positions := token.NewFileSet()
	for path := range strings.Lines(output(t, nil, "go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, pkg)) {
		f, err := parser.ParseFile(positions, strings.TrimSpace(path), nil, 0)
		require.NoError(t, err)
		files = append(files, f)
	}
	checked, _ := (&types.Config{Error: func(error) {}}).Check(pkg, positions, files, nil)
	values := map[string]string{}
	for _, name := range checked.Scope().Names() {
		if c, ok := checked.Scope().Lookup(name).(*types.Const); ok && c.Exported() {
			values[name] = c.Val().String()
		}
	}
	return values
}

func TestConstantsAgreeWithTheHeader(t *testing.T) {
	// EventBlockingSync is CU_EVENT_BLOCKING_SYNC, and ErrorNotReady is CUDA_ERROR_NOT_READY.
	cNames := map[string]string{}
	for _, match := range regexp.MustCompile(`\bCU(?:DA)?_(\w+)`).FindAllStringSubmatch(header(t, "cuda.h"), -1) {
		if match[0] == strings.ToUpper(match[0]) {
			cNames[strings.ReplaceAll(match[1], "_", "")] = match[0]
		}
	}
	conditions := []string{"sizeof(CUresult) == 4", "sizeof(CUdevice) == 4", "sizeof(CUuuid) == 16", "sizeof(CUdeviceptr) == 8",
		"sizeof(CUstreamCaptureMode) == 4"}
	values := constants(t, module+"/internal/cuda")
	require.Equal(t, "600", values["ErrorNotReady"])
	for name, value := range values {
		cName, ok := cNames[strings.ToUpper(name)]
		require.True(t, ok, "cuda.h has nothing named like %s", name)
		conditions = append(conditions, fmt.Sprintf("(long)%s == %s", cName, value))
	}
	requireInC(t, conditions)
}

func TestEventsConstantsAgreeWithTheHeader(t *testing.T) {
	var conditions []string
	for cName, value := range map[string]any{
		"CU_EVENT_BLOCKING_SYNC":   event.BlockingSync,
		"CU_EVENT_DISABLE_TIMING":  event.NoTiming,
		"CU_EVENT_INTERPROCESS":    event.Interprocess,
		"CU_EVENT_RECORD_EXTERNAL": event.RecordExternal,
		"CU_EVENT_WAIT_EXTERNAL":   event.WaitExternal,
		"sizeof(CUipcEventHandle)": len(event.IPCHandle{}),
	} {
		conditions = append(conditions, fmt.Sprintf("%s == %d", cName, value))
	}
	requireInC(t, conditions)
}

func TestErrorNamesAgreeWithTheHeader(t *testing.T) {
	want, got := map[int]string{}, map[int]string{}
	for _, match := range regexp.MustCompile(`(?m)^\s*(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*(\d+)`).FindAllStringSubmatch(header(t, "cuda.h"), -1) {
		code, _ := strconv.Atoi(match[2])
		want[code] = match[1]
	}
	for code := range 2000 {
		if name := cuda.ErrorName(int32(code)); strings.HasPrefix(name, "CUDA_") {
			got[code] = name
		}
	}
	assert.Equal(t, want, got)
}

func TestSignaturesAndVersionsAgreeWithTheHeader(t *testing.T) {
	// cudaTypedefs.h has a type PFN_cuThing_v11040 for each version of each function.
	typedefs := header(t, "cudaTypedefs.h")
	var conditions []string
	for _, s := range cuda.Symbols {
		hasType := func(cType string) string {
			return fmt.Sprintf("__builtin_types_compatible_p(%s, CUresult (*)(%s))", cType, s.Params)
		}
		conditions = append(conditions, hasType("__typeof__(&"+s.Name+")"))

		base, _, _ := strings.Cut(s.Name, "_v")
		inTime := []string{"0"}
		for _, match := range regexp.MustCompile(`\bPFN_`+base+`_v(\d+)\b`).FindAllStringSubmatch(typedefs, -1) {
			if version, _ := strconv.Atoi(match[1]); version == s.Since || s.Since == 0 && version <= 11000 {
				inTime = append(inTime, hasType(match[0]))
			}
		}
		conditions = append(conditions, fmt.Sprintf("/* %s since %d */ %s", s.Name, s.Since, strings.Join(inTime, " || ")))
	}
	requireInC(t, conditions)
}
