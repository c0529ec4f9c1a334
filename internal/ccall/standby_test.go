package ccall

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARequestOutranksStayingAndLeavingAndIsTakenOnce(t *testing.T) {
	for calls, want := range map[string]uint32{
		"":                 comeBack,
		"Leave":            comeBack,
		"Stay":             stay,
		"Stay Leave":       comeBack,
		"Leave Stay":       stay,
		"Again":            callAgain,
		"Again Again":      callAgain,
		"Again Stay":       callAgain,
		"Stay Again":       callAgain,
		"Stay Again Leave": callAgain,
	} {
		s := new(Standby)
		for name := range strings.FieldsSeq(calls) {
			map[string]func(){"Stay": s.Stay, "Leave": s.Leave, "Again": s.CallAgain}[name]()
		}
		assert.Equal(t, want, s.state.Load(), calls)
		assert.Equal(t, want == callAgain, s.TakeRequest(), calls)
		assert.EqualValues(t, comeBack, s.state.Load(), calls)
	}
}
