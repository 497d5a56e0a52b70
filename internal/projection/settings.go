package projection

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold"
)

// AddFlags declares a flag for each of the projections' own settings, and so sets the defaults.
func AddFlags(flags *pflag.FlagSet, settings *event.Settings) {
	settings.Own = map[string]string{}
	for _, p := range All() {
		for _, setting := range p.Settings {
			settings.Own[setting.Key] = setting.Default
			flags.Var(settingValue{setting, settings.Own}, setting.Flag, setting.Usage)
		}
	}
}

type settingValue struct {
	fold.Setting
	values map[string]string
}

func (v settingValue) Set(text string) error {
	v.values[v.Key] = cmp.Or(text, v.Default)
	if v.Check == nil {
		return nil
	}
	return v.Check(v.String())
}

func (v settingValue) String() string { return v.values[v.Key] }
func (settingValue) Type() string     { return "string" }
