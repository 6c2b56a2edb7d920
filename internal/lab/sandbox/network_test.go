package sandbox

import (
	"os/exec"
	"syscall"
	"testing"
)

func TestDiscardedThreadsSpareChildren(t *testing.T) {
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	for i := 0; i < 200 && err == nil; i++ {
		err = onOwnThread(func() error { return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	stdin.Close()
	if err := cmd.Wait(); err != nil {
		t.Errorf("the child ended with %v", err)
	}
}
