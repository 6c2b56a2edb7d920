// Package sandbox moves a program into its own user, PID, mount and network
// namespaces, and gives it processes and addresses there.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const (
	stageVariable = "PREFLIGHT_LAB_STAGE"
	dirVariable   = "PREFLIGHT_LAB_DIR"
)

const refusedHelp = `The lab needs unprivileged user namespaces. As root, run whichever applies:
  sysctl -w kernel.apparmor_restrict_unprivileged_userns=0   # Ubuntu 23.10 and later
  sysctl -w kernel.unprivileged_userns_clone=1               # older Debian
  sysctl -w user.max_user_namespaces=15000                   # others
In a container, start it with --privileged.`

// Enter returns only inside the namespaces. Outside, it calls prepare with a
// new directory, runs the program again with the variables that prepare
// returns, removes the directory, and exits with the program's status.
func Enter(prepare func(dir string) (env []string, err error)) {
	var status int
	var err error
	switch os.Getenv(stageVariable) {
	case "inside":
		return
	case "init":
		status, err = runInit()
	default:
		status, err = supervise(prepare)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		status = 1
	}
	os.Exit(status)
}

// Inside reports whether Enter has returned in this process.
func Inside() bool { return os.Getenv(stageVariable) == "inside" }

// Dir is the directory that was given to prepare.
func Dir() string { return os.Getenv(dirVariable) }

// MemoryDir is a tmpfs that only the namespaces see.
func MemoryDir() string { return filepath.Join(Dir(), "run") }

func supervise(prepare func(string) ([]string, error)) (int, error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)

	dir, err := os.MkdirTemp("", "lab")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"run", "home", "tmp"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return 0, err
		}
	}
	extra, err := prepare(dir)
	if err != nil {
		return 0, err
	}
	cmd, err := self()
	if err != nil {
		return 0, err
	}
	cmd.Env = append(scrub(os.Environ()),
		stageVariable+"=init", dirVariable+"="+dir, "PREFLIGHT_TOOLS="+toolsDir(),
		"HOME="+filepath.Join(dir, "home"), "TMPDIR="+filepath.Join(dir, "tmp"),
		"AWS_EC2_METADATA_DISABLED=true", "CHECKPOINT_DISABLE=1")
	cmd.Env = append(cmd.Env, extra...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	// Pdeathsig fires when the forking thread ends, so that thread must stay.
	runtime.LockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("create namespaces: %w\n%s", err, refusedHelp)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case s := <-signals:
		// The kernel ends every process of a PID namespace with its first.
		_ = cmd.Process.Kill()
		<-done
		return 128 + int(s.(syscall.Signal)), nil
	case <-done:
		return exitStatus(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
	}
}

// runInit is process 1: it sets the namespaces up and reaps orphans, so that
// the program itself keeps ordinary signal and child semantics.
func runInit() (int, error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT)
	if err := errors.Join(
		syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""),
		syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, ""),
		syscall.Mount("tmpfs", MemoryDir(), "tmpfs", 0, "mode=0700"),
	); err != nil {
		return 0, fmt.Errorf("mount inside the namespaces: %w\n%s", err, refusedHelp)
	}
	if err := setUpNetwork(); err != nil {
		return 0, fmt.Errorf("set up the lab's network (it needs the veth module): %w", err)
	}
	cmd, err := self()
	if err != nil {
		return 0, err
	}
	cmd.Env = append(os.Environ(), stageVariable+"=inside")
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("wait for the program: %w", err)
		}
		if pid == cmd.Process.Pid {
			return exitStatus(status), nil
		}
	}
}

func self() (*exec.Cmd, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd, nil
}

func exitStatus(s syscall.WaitStatus) int {
	if s.Signaled() {
		return 128 + int(s.Signal())
	}
	return s.ExitStatus()
}

// scrub drops what could lead a client to the user's own accounts, clusters
// or Terraform settings.
func scrub(env []string) []string {
	var kept []string
	for _, entry := range env {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		switch {
		case strings.HasPrefix(name, "TF_LOG"), strings.HasPrefix(name, "TF_ACC_LOG"):
		case strings.HasPrefix(name, "AWS_"), strings.HasPrefix(name, "KUBE"), strings.HasPrefix(name, "TF_"),
			strings.HasPrefix(name, "XDG_"), strings.HasSuffix(name, "_PROXY"):
			continue
		}
		kept = append(kept, entry)
	}
	return kept
}
