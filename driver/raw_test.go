package driver_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestRawOfAClosedStreamSaysOnceThatItIsTheDefaultStream(t *testing.T) {
	log, r := fixture.CaptureLog(t), fixture.Sim(t)
	s, legacy, e := r.Stream(), r.Context.DefaultStream(), r.Event(0)
	require.NotZero(t, s.Raw())
	require.NoError(t, errors.Join(s.Close(), legacy.Close(), e.Close()))

	assert.Zero(t, legacy.Raw())
	assert.Zero(t, e.Raw())
	assert.Empty(t, log.String(), "neither 0 can be taken for something else")

	assert.Zero(t, s.Raw())
	assert.Zero(t, s.Raw())
	assert.Equal(t, 1, strings.Count(log.String(), "goes to the default stream"))
}
