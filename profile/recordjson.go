package profile

import (
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/recordjson"
)

// MarshalJSON writes r as a line of package gpulog's logs has it, which docs/logs.md describes. [Record.UnmarshalJSON] gives
// back an equal record, except that:
//
//   - Stack has become From, and the times are in UTC.
//   - Err has its text but not its type. It still matches the errors of this module and of package context that it did, and its
//     [driver.Result].
//   - An attribute of a record that no profiler made has the value that a profiler would have kept: see [Span.SetAttrs].
func (r Record) MarshalJSON() ([]byte, error) {
	b, err := (*recordjson.Record[Kind, State])(&r).Append(make([]byte, 0, 512))
	if err != nil {
		return nil, errs.New("Record.MarshalJSON", err.Error())
	}
	return b, nil
}

// UnmarshalJSON replaces r with what [Record.MarshalJSON] wrote, and skips any other members. After null or an error, r is as it was.
func (r *Record) UnmarshalJSON(data []byte) error {
	var d recordjson.Decoder
	d.Reset(data)
	read := *r
	if null := d.SkipNull(); !null {
		read = Record{}
		(*recordjson.Record[Kind, State])(&read).Read(&d)
	}
	if err := d.End(); err != nil {
		return errs.New("Record.UnmarshalJSON", err.Error())
	}
	*r = read
	return nil
}
