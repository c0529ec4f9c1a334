package main

import (
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/cuevent/cuevent/driver/sim"
)

func TestAnswersStayRightAmongTimeouts(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a loopback socket")
	}
	g := sim.New()
	var out strings.Builder
	// run fails on a wrong answer, and Check on a leaked handle.
	if err := errors.Join(run(t.Context(), &out, g, "", 200), g.Check()); err != nil {
		t.Fatal(err)
	}
	got := out.String()
	if strings.HasPrefix(got, "0 succeeded") || strings.Contains(got, " 0 timed out on the GPU") ||
		!strings.Contains(got, "increment") {
		t.Errorf("want successes, timeouts on the GPU and a table; got:\n%s", got)
	}
}
