package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Tool returns the path of a pinned program, such as ("lab", "bin/etcd"), or
// an error that says how to install it.
func Tool(group, path string) (string, error) {
	full := filepath.Join(toolsDir(), group, path)
	if _, err := os.Stat(full); err != nil {
		install, _, _ := strings.Cut(group, "-")
		return "", fmt.Errorf("%s is missing: run scripts/install-tools.sh %s", full, install)
	}
	return full, nil
}

// toolsDir agrees with scripts/install-tools.sh.
func toolsDir() string {
	if dir := os.Getenv("PREFLIGHT_TOOLS"); dir != "" {
		return dir
	}
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	return filepath.Join(cache, "terraform-provider-preflight")
}
