package event_test

import (
	"encoding/json"
	"testing"

	"github.com/statusfold/statusfold/internal/event"
)

func TestOwnSettingsKeepTheirReleasedJSON(t *testing.T) {
	const released = `{"projections":["firewall"],"conditions":["nodes"],"firewallNamespace":"walls"}`
	var settings event.Settings
	if err := json.Unmarshal([]byte(released), &settings); err != nil {
		t.Fatal(err)
	}
	want := event.Settings{Projections: []string{"firewall"}, Conditions: []string{"nodes"}, Own: map[string]string{"firewallNamespace": "walls"}}
	if !settings.Equal(want) {
		t.Errorf("got %+v, want %+v", settings, want)
	}
	if again, err := json.Marshal(settings); err != nil || string(again) != released {
		t.Errorf("got %s (%v), want %s", again, err, released)
	}
}
