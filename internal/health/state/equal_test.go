package state_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/statusfold/statusfold/internal/health/state"
)

// eachChange gives each field below a value another value in turn, and calls check while it has that.
func eachChange(value reflect.Value, path string, check func(path string)) {
	was := reflect.ValueOf(value.Interface())
	defer value.Set(was)
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(1, 0)))
	case kind == reflect.Struct:
		for field, below := range value.Fields() {
			eachChange(below, path+"."+field.Name, check)
		}
		return
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	case kind == reflect.Bool:
		value.SetBool(true)
	default:
		value.SetString("other")
	}
	check(path)
}

func TestEqualReadsEveryField(t *testing.T) {
	var detail state.Detail
	eachChange(reflect.ValueOf(&detail).Elem(), "Detail", func(path string) {
		if same := detail; detail.Equal(&state.Detail{}) || !detail.Equal(&same) {
			t.Errorf("%s is not compared", path)
		}
	})
	var verdict state.Verdict
	eachChange(reflect.ValueOf(&verdict).Elem(), "Verdict", func(path string) {
		if same := verdict; verdict.Equal(state.Verdict{}) || !verdict.Equal(same) {
			t.Errorf("%s is not compared", path)
		}
	})
	serving := func(available bool) state.Verdict { return state.Verdict{Available: &available} }
	if one := serving(true); !one.Equal(serving(true)) || one.Equal(serving(false)) {
		t.Error("pointers are not compared by what they point to")
	}
}
