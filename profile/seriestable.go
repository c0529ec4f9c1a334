package profile

import (
	"math"
	"strings"

	"github.com/cuevent/cuevent/profile/internal/notable"
)

// A Recorder keeps statistics for so many names besides OtherName, and for so many pairs of a name and a GPU.
// A name that both host and GPU spans have counts twice.
const (
	maxRecorderNames = 2048
	maxRecorderRows  = 8 * maxRecorderNames
)

// A seriesKey says which spans are counted together.
type seriesKey struct {
	name   string
	device int // -1 for the host
}

// seriesKeyOf goes by the range of ordinals that a span can have, which also bounds the rows of OtherName.
func seriesKeyOf(rec *Record) seriesKey {
	key := seriesKey{rec.Name, min(max(rec.Device, -1), math.MaxInt16)}
	if rec.OverMaxNames {
		key.name = OtherName
	}
	return key
}

// onAnyGPU returns the key that stands for the name on all GPUs, or on the host if key is of that.
func (key seriesKey) onAnyGPU() seriesKey { return seriesKey{key.name, min(key.device, 0)} }

// A seriesRow is all that a Recorder keeps for one seriesKey.
type seriesRow struct {
	total   series
	recent  recentSeries
	ranking *notable.Ranking // nil in a Recorder that keeps no records
}

// A seriesTable has the rows of a Recorder. The zero value is empty.
type seriesTable struct {
	rows  map[seriesKey]*seriesRow
	names map[seriesKey]struct{} // the onAnyGPU of each row that is not OtherName's
}

// row returns the row of key, and adds that if it is new. If there is no room for it, it returns that of OtherName, and reports so.
func (t *seriesTable) row(key seriesKey) (row *seriesRow, renamed bool) {
	if row := t.rows[key]; row != nil {
		return row, false
	}
	if t.rows == nil {
		t.rows, t.names = map[seriesKey]*seriesRow{}, map[seriesKey]struct{}{}
	}
	if key.name != OtherName {
		if _, known := t.names[key.onAnyGPU()]; !known && len(t.names) == maxRecorderNames || len(t.rows) >= maxRecorderRows {
			row, _ = t.row(seriesKey{OtherName, key.device})
			return row, true
		}
		key.name = strings.Clone(key.name) // it may be a small part of a large string
		t.names[key.onAnyGPU()] = struct{}{}
	}
	row = new(seriesRow)
	t.rows[key] = row
	return row, false
}
