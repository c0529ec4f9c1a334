package testtool_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// ending records how a test would have ended.
type ending struct {
	testing.TB
	how string
}

func (e *ending) Skipf(format string, args ...any)  { e.end("skip: "+format, args) }
func (e *ending) Fatalf(format string, args ...any) { e.end("fail: "+format, args) }

func (e *ending) end(format string, args []any) {
	e.how = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingProgramSkipsUnlessToolsAreRequired(t *testing.T) {
	for required, want := range map[string]string{
		"":  "skip: needs no-such-program on PATH",
		"0": "skip: needs no-such-program on PATH",
		"1": "fail: needs no-such-program on PATH (CUEVENT_REQUIRE_TOOLS=1 forbids skipping)",
	} {
		t.Setenv("CUEVENT_REQUIRE_TOOLS", required)
		e := &ending{TB: t}
		done := make(chan struct{})
		go func() {
			defer close(done)
			testtool.Need(e, "no-such-program")
		}()
		<-done
		assert.Equal(t, want, e.how)
	}
}
