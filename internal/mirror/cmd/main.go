// This command is mirror.Add, for scripts/mirror.sh.
package main

import (
	"fmt"
	"os"

	"terraform-provider-preflight/internal/mirror"
)

func main() {
	if len(os.Args) != 5 {
		fmt.Fprintln(os.Stderr, "give a mirror's directory, a version, a platform and a program")
		os.Exit(2)
	}
	if err := mirror.Add(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
