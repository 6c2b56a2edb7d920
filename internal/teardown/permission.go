package teardown

import (
	"os"
	"slices"
	"strings"
)

// The variables that give a permission for one run. Each holds names, with commas between them.
const (
	AllowVariable   = "PREFLIGHT_ALLOW_TEARDOWN"
	VolumesVariable = "PREFLIGHT_DELETE_VOLUMES"
)

// NamedIn reports whether a variable has the name itself. There is no wildcard.
func NamedIn(variable, name string) bool {
	isName := func(element string) bool { return strings.TrimSpace(element) == name }
	return name != "" && slices.ContainsFunc(strings.Split(os.Getenv(variable), ","), isName)
}
