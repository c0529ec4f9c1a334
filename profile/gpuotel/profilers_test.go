package gpuotel

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

func TestEveryKindOfLossHasAReason(t *testing.T) {
	require.Len(t, lossKinds, reflect.TypeFor[profile.Losses]().NumField())
	for i, kind := range lossKinds {
		var losses profile.Losses
		reflect.ValueOf(&losses).Elem().Field(i).SetUint(1)
		assert.EqualValues(t, 1, kind.count(losses), kind.reason)
	}
}
