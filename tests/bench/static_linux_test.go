package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/static"
)

var program = flag.String("program", "", "for BenchmarkStart, a default build that exits at once, and its arguments")

// BenchmarkStart runs a program and its static form in turns, each from its start to its exit.
// It needs no GPU.
func BenchmarkStart(b *testing.B) {
	args := strings.Fields(*program)
	if len(args) == 0 {
		b.Skip("needs -program")
	}
	image, err := os.ReadFile(args[0])
	require.NoError(b, err)
	paths := [2]string{filepath.Join(b.TempDir(), "program"), filepath.Join(b.TempDir(), "program")}
	require.NoError(b, os.WriteFile(paths[0], image, 0o755))
	changed, err := static.Rewrite(image)
	require.NoError(b, err)
	require.True(b, changed, "it is static already")
	require.NoError(b, os.WriteFile(paths[1], image, 0o755))

	var times [2][]time.Duration
	for first := 0; b.Loop(); first ^= 1 {
		for _, i := range []int{first, first ^ 1} {
			start := time.Now()
			check(b, exec.Command(paths[i], args[1:]...).Run())
			times[i] = append(times[i], time.Since(start))
		}
	}
	for i, name := range []string{"default", "static"} {
		slices.Sort(times[i])
		fmt.Printf("BenchmarkStart/%s %d %d ns/op\n", name, len(times[i]), times[i][len(times[i])/2])
	}
}
