package gpulog

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/stack"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/export"
)

func TestAWithheldRecordKeepsOnlyTheKindOfItsError(t *testing.T) {
	rec := profile.Record{Name: "secret", ParentName: "secret", Stream: "secret", Stack: stack.Here(0), Err: fmt.Errorf("secret: %w", driver.ErrDeviceFault)}
	line, err := logfile.AppendRecord(nil, new(withholder).apply(&rec, export.Unannounced))
	assert.NoError(t, err)
	assert.NotRegexp(t, `secret|"from"`, string(line))
	assert.Contains(t, string(line), `"is":["device_fault"]`)
}
