// Bench measures the provider beside its peers on the lab, and prints the ratios:
//
//	go run ./internal/lab/cmd/bench [NAME...]
//
// It exits 1 if a target is missed. The machine should be otherwise idle.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"terraform-provider-preflight/internal/lab"
)

// figure is one line of the result.
type figure struct {
	what, ours, peer, result, target string
	met                              bool
}

type benchmark struct {
	name string
	run  func(context.Context) ([]figure, error)
}

var benchmarks = []benchmark{
	{"bringup", bringUp}, {"latency", latency}, {"diagnose", diagnose}, {"change", change}, {"outage", outage}, {"reports", reports},
	{"memory", memory}, {"quiet", quiet}, {"backoff", backoff}, {"events", events}, {"webhooks", webhooks}, {"probes", probes},
	{"recheck", recheck}, {"plan", plans}, {"teardown", teardowns}, {"helm", helm}, {"features", features},
}

func main() {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	for _, name := range os.Args[1:] {
		if !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "bench: no benchmark is named %q; choose from %v\n", name, names)
			os.Exit(2)
		}
	}
	lab.Enter()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "WORK\tOURS\tPEER\tRESULT\tTARGET\t")
	status := 0
	for _, b := range benchmarks {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], b.name) {
			continue
		}
		note("%s", b.name)
		figures, err := b.run(context.Background())
		if err != nil {
			note("bench: %s: %v", b.name, err)
			status = 1
		}
		for _, f := range figures {
			verdict := "met"
			switch {
			case f.target == "":
				verdict = ""
			case !f.met:
				verdict, status = "MISSED", 1
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", f.what, f.ours, f.peer, f.result, f.target, verdict)
		}
	}
	_ = table.Flush()
	os.Exit(status)
}

func note(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
