package aggregate

import (
	"testing"
	"time"
)

func TestRetentionFlag(t *testing.T) {
	const day, refused = 24 * time.Hour, -1
	for text, want := range map[string]time.Duration{
		"90d": 90 * day, "1d12h": 36 * time.Hour, "2w": 14 * day, "1y": 365 * day, "1.5h": 90 * time.Minute, "2160h0m0s": 90 * day, "0": 0,
		"90": refused, "-1h": refused, "10ms": refused, "3 months": refused, "": refused, "9999999d": refused,
	} {
		var got Retention
		if err := got.Set(text); err != nil {
			got.keep = new(time.Duration(refused))
		}
		if *got.keep != want {
			t.Errorf("%q gives %s, want %s", text, *got.keep, want)
		}
	}
}
