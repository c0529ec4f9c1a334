package profile_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
)

// throughJSON returns what comes back of rec, once it has checked that this is written in the same way again.
func throughJSON(t require.TestingT, rec profile.Record) (back profile.Record) {
	data, err := json.Marshal(rec)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &back), string(data))
	again, err := json.Marshal(&back)
	require.NoError(t, err)
	require.Equal(t, string(data), string(again))
	return back
}

// spellAttrs gives each key, kind and value, so that NaN is equal to itself and nothing else is left out.
func spellAttrs(attrs []slog.Attr) (spelt string) {
	for _, a := range attrs {
		value := fmt.Sprintf("%#v", a.Value.Any())
		switch a.Value.Kind() {
		case slog.KindGroup:
			value = spellAttrs(a.Value.Group())
		case slog.KindTime:
			value = a.Value.Time().Format(time.RFC3339Nano)
		}
		spelt += fmt.Sprintf("%q=%v(%s) ", a.Key, a.Value.Kind(), value)
	}
	return spelt
}

func anyText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
}

func anyTime() *rapid.Generator[time.Time] {
	return rapid.Custom(func(t *rapid.T) time.Time {
		return time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).UTC()
	})
}

func anyAttrs(depth int) *rapid.Generator[[]slog.Attr] {
	values := []*rapid.Generator[any]{
		anyText().AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(),
		rapid.Make[time.Duration]().AsAny(), anyTime().AsAny(), rapid.SliceOf(rapid.Byte()).AsAny(),
		rapid.SampledFrom([]any{nil, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1e21, time.Time{}, time.Unix(1, 0).In(time.FixedZone("", -9000))}),
	}
	if depth > 0 {
		values = append(values, anyAttrs(depth-1).AsAny())
	}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) slog.Attr {
		return slog.Any(rapid.OneOf(rapid.Just("k"), anyText()).Draw(t, "key"), rapid.OneOf(values...).Draw(t, "value"))
	}), 0, 6)
}

func TestEveryFieldAndEveryKindOfAttributeSurvivesJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var rec profile.Record
		for fields, i := reflect.ValueOf(&rec).Elem(), 0; i < fields.NumField(); i++ {
			name := fields.Type().Field(i).Name
			switch field := fields.Field(i); {
			case field.CanInt():
				field.SetInt(rapid.Int64().Draw(t, name))
				if field.Kind() == reflect.Int {
					field.SetInt(int64(rapid.Int32().Draw(t, name)))
				}
			case field.CanUint():
				field.SetUint(rapid.Uint64().Draw(t, name))
			case field.Kind() == reflect.Bool:
				field.SetBool(rapid.Bool().Draw(t, name))
			case field.Kind() == reflect.String:
				field.SetString(anyText().Draw(t, name))
			case field.Type() == reflect.TypeFor[time.Time]():
				field.Set(reflect.ValueOf(rapid.OneOf(rapid.Just(time.Time{}), anyTime()).Draw(t, name)))
			default:
				require.Contains(t, []string{"Attrs", "Links", "Stack", "Err"}, name)
			}
		}
		rec.Attrs, rec.Links = anyAttrs(2).Draw(t, "attrs"), rapid.SliceOfN(rapid.Uint64(), 1, 4).Draw(t, "links")
		back := throughJSON(t, rec)
		assert.Equal(t, spellAttrs(rec.Attrs), spellAttrs(back.Attrs))
		rec.Attrs, back.Attrs = nil, nil
		assert.Equal(t, rec, back)
	})
}

func TestARecordsJSONIsPlainWhereItCanBe(t *testing.T) {
	data, err := json.Marshal([]*profile.Record{{}, nil, {
		Name: "a\xff\u202e", ID: 1 << 60, Device: -1, Start: time.Date(2027, 1, 2, 4, 4, 5, 600, time.FixedZone("", 3600)), Err: driver.ErrClosed, State: profile.StateUnknown,
		Attrs: []slog.Attr{slog.Int("n", 1), slog.Float64("n", 1), slog.Duration("d", 5), slog.Group("g", "s", "é")},
	}})
	require.NoError(t, err)
	assert.Equal(t, `[{"kind":"span","name":"","device":0,"duration_ns":0},null,{"kind":"span","name":"a\udcff\u202e","id":"1152921504606846976","device":-1,`+
		`"start":"2027-01-02T03:04:05.000000600Z","duration_ns":0,"state":"unknown","error":{"text":"closed","is":["closed"]},`+
		`"attrs":{"n":1,"n":1.0,"d":["duration",5],"g":{"s":"é"}}}]`, string(data))
	indented, err := json.MarshalIndent(json.RawMessage(data), "", "\t")
	require.NoError(t, err)
	var back []profile.Record
	require.NoError(t, json.Unmarshal(indented, &back))
	assert.Equal(t, []any{profile.Record{}, "a\xff\u202e"}, []any{back[1], back[2].Name})
}

type resolvesTo struct{ value func() slog.Value }

func (r resolvesTo) LogValue() slog.Value { return r.value() }

func TestValuesThatWereNeverFrozenAreWrittenAsAProfilerWouldKeepThem(t *testing.T) {
	empty := resolvesTo{func() slog.Value { return slog.GroupValue() }}
	rec := profile.Record{Attrs: []slog.Attr{
		slog.Any("shape", []int{2, 3}), slog.Any("err", fs.ErrExist), slog.Group("g", "empty", empty, "lazy", resolvesTo{func() slog.Value { return slog.IntValue(7) }}),
	}}
	recorder := profile.NewRecorder(1)
	recorder.Handle(t.Context(), rec)
	assert.Equal(t, spellAttrs(recorder.Records()[0].Attrs), spellAttrs(throughJSON(t, rec).Attrs))

	var endless resolvesTo
	endless.value = func() slog.Value { return slog.GroupValue(slog.Any("a", endless), slog.Any("b", endless)) }
	rec.Attrs = []slog.Attr{slog.Any("endless", endless)}
	_, err := json.Marshal(rec)
	assert.ErrorContains(t, err, "nested")
	recorder.Handle(t.Context(), rec)
	throughJSON(t, recorder.Records()[0])
}

func TestAnErrorKeepsItsTextAndWhatItMatches(t *testing.T) {
	sentinels := []error{
		driver.ErrDeviceFault, driver.ErrClosed, driver.ErrCapturing, driver.ErrUnsupported, driver.ErrUnavailable, driver.ErrNotReady, driver.ErrWrongContext,
		event.ErrNotRecorded, event.ErrNoTiming, event.ErrRerecorded, profile.ErrDropped, profile.ErrNotRegistered, context.Canceled, context.DeadlineExceeded,
		driver.Result(2), driver.Result(700),
	}
	all := []error{errors.New(""), errors.New("closed"), errors.Join(sentinels[:15]...), &driver.Error{Op: "cuEventQuery", Code: 700}}
	for _, s := range sentinels {
		all = append(all, s, fmt.Errorf("step \xff: %w", s))
	}
	for _, err := range all {
		back := throughJSON(t, profile.Record{Err: err}).Err
		require.EqualError(t, back, err.Error())
		for _, s := range sentinels {
			assert.Equal(t, errors.Is(err, s), errors.Is(back, s), "%v is %v", err, s)
		}
	}
	assert.Same(t, context.Canceled, throughJSON(t, profile.Record{Err: context.Canceled}).Err)
	assert.EqualError(t, throughJSON(t, profile.Record{Err: (*fs.PathError)(nil)}).Err, "<nil>")
}

func TestAStackBecomesThePlaceThatStartedTheSpan(t *testing.T) {
	p := profile.New(profile.Stacks())
	defer p.Close()
	span := p.StartHost(t.Context(), "here")
	span.End()
	rec, err := span.Result(t.Context())
	require.NoError(t, err)
	for range 2 {
		back := throughJSON(t, rec)
		assert.Regexp(t, `TestAStackBecomesThePlaceThatStartedTheSpan \(.*recordjson_test.go:\d+\)$`, back.From)
		assert.Nil(t, back.Stack)
	}
}

func TestBadJSONLeavesARecordAsItWas(t *testing.T) {
	for data, want := range map[string]string{
		`[]`:                                    `expected '{' at byte 1`,
		`{"name":"a"`:                           "ends too soon",
		`{"name":"a"} x`:                        "expected nothing more",
		`{"name":"\x"}`:                         "ends too soon",
		`{"name":"\u12zz"}`:                     "expected an escape",
		"{\"name\":\"\xff\"}":                   "expected UTF-8",
		`{"kind":"task"}`:                       `"task" is none of`,
		`{"id":-1}`:                             "not an unsigned integer",
		`{"device":4294967296}`:                 "not an integer of 32 bits",
		`{"duration_ns":1.5}`:                   "not an integer",
		`{"start":"today"}`:                     "not a time",
		`{"traced":1}`:                          "expected false",
		`{"attrs":{"a":["complex",1]}}`:         "not a kind of attribute",
		`{"attrs":{"a":["bytes","!"]}}`:         "base64",
		`{"attrs":{"a":1e999}}`:                 "not a number",
		`{"x":` + strings.Repeat("[", 1e6):      "nested",
		strings.Repeat(`{"attrs":`, 1e5) + `{}`: "nested",
	} {
		rec := profile.Record{Name: "kept"}
		assert.ErrorContains(t, rec.UnmarshalJSON([]byte(data)), want)
		assert.Equal(t, profile.Record{Name: "kept"}, rec)
	}
	rec := profile.Record{Name: "kept", ID: 1}
	require.NoError(t, json.Unmarshal([]byte("null"), &rec))
	assert.Equal(t, "kept", rec.Name)
	require.NoError(t, json.Unmarshal([]byte(`{"name":"\ud83d\ude00\/\ud800","later":{"a":[true,null,-1e3]},"links":null}`), &rec))
	assert.Equal(t, profile.Record{Name: "😀/\ufffd"}, rec)
}
