package acceptance

import (
	"testing"

	"terraform-provider-preflight/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
