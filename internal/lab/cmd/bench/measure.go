package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// run is a program that was started.
type run struct {
	started, ended time.Time
	// peakMiB is its largest resident set.
	peakMiB float64
	err     error
	done    chan struct{}
}

// start runs a program in the background, and discards its standard output.
func start(ctx context.Context, env []string, program string, args ...string) *run {
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	r := &run{started: time.Now(), done: make(chan struct{})}
	if r.err = cmd.Start(); r.err != nil {
		close(r.done)
		return r
	}
	exited := make(chan error)
	go func() {
		err := cmd.Wait()
		r.ended = time.Now()
		exited <- err
	}()
	go func() {
		defer close(r.done)
		for {
			// getrusage would count our own memory, which the child shares until exec.
			r.peakMiB = max(r.peakMiB, highWaterMiB(cmd.Process.Pid))
			select {
			case err := <-exited:
				if err != nil {
					r.err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, &stderr)
				}
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	return r
}

func highWaterMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kib, _ := strconv.ParseFloat(number, 64)
	return kib / 1024
}

func (r *run) wait() error {
	<-r.done
	return r.err
}

// cost is the median time and the largest memory of several runs.
type cost struct{ seconds, peakMiB float64 }

func (c cost) String() string { return fmt.Sprintf("%.2f s, %.0f MiB", c.seconds, c.peakMiB) }

func measure(ctx context.Context, times int, program string, args ...string) (cost, error) {
	var c cost
	var all []float64
	for range times {
		r := start(ctx, nil, program, args...)
		if err := r.wait(); err != nil {
			return c, err
		}
		all, c.peakMiB = append(all, r.ended.Sub(r.started).Seconds()), max(c.peakMiB, r.peakMiB)
	}
	c.seconds = median(all)
	return c, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func seconds(s float64) string { return fmt.Sprintf("%.2f s", s) }
func ratio(r float64) string   { return fmt.Sprintf("%.2f×", r) }
