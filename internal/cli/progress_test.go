package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressIsNeverSilentForLongOffATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		display := startProgress(&output)
		time.Sleep(25 * time.Second)
		display.show("Waiting: a pod\n::error::")
		time.Sleep(45 * time.Second)
		display.stop()
		time.Sleep(time.Minute)
		const want = `[20s] Reading the cluster (no change)
[25s] Waiting: a pod\n::error::
[45s] Waiting: a pod\n::error:: (no change)
[1m5s] Waiting: a pod\n::error:: (no change)
`
		if output.String() != want {
			t.Errorf("got:\n%s", &output)
		}
	})
}
