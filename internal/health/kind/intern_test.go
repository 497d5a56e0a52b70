package kind

import (
	"fmt"
	"runtime"
	"testing"
	"time"
)

func TestAValueIsSharedForAsLongAsItIsHeld(t *testing.T) {
	type spec struct{ Image string }
	var specs Interner[spec]
	decode := func(image any) *spec {
		value, err := specs.Decode(fmt.Appendf(nil, `{"Image":"%v"}`, image), 0, 0)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	held := decode("web")
	for i := range 2 * len(recent) {
		decode(i)
	}
	remembered := func() int {
		specs.mu.Lock()
		defer specs.mu.Unlock()
		return len(specs.byHash)
	}
	for deadline := time.Now().Add(time.Minute); remembered() > 1; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("%d values are remembered, and one is held", remembered())
		}
	}
	if again := decode("web"); again != held || again.Image != "web" {
		t.Errorf("it was decoded again, as %+v", again)
	}
}
