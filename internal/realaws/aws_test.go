//go:build realaws

package realaws

import (
	"os"
	"testing"
)

func TestRealCluster(t *testing.T) {
	// The test library would skip, and a skip reads as a pass.
	if os.Getenv("TF_ACC") == "" {
		t.Fatal("TF_ACC is not set: run make test-aws")
	}
	exercise(t)
}
