package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// Guest is one node.
type Guest struct {
	Name    string
	Address string
	Pods    netip.Prefix

	cluster     *Cluster
	index       int
	tap         string
	qemu        *sandbox.Process
	clockOffset time.Duration
}

func newGuest(c *Cluster, index int) *Guest {
	block := c.Plane.Block
	return &Guest{
		Name: fmt.Sprint("node-", index), Address: address(block, 10+index), Pods: block.PodRange(index),
		cluster: c, index: index, tap: fmt.Sprintf("tap%d-%d", block, index),
	}
}

func (g *Guest) disk() string { return filepath.Join(g.cluster.dir, g.Name+".img") }

// firstBoot gives the guest a disk of its own, which outlasts a Reboot.
func (g *Guest) firstBoot(ctx context.Context) error {
	image, err := sandbox.Tool("nodes", "disk.img")
	if err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, "cp", "--sparse=always", image, g.disk()).CombinedOutput(); err != nil {
		return fmt.Errorf("copy the disk: %w: %s", err, output)
	}
	return g.boot(ctx)
}

// bootLimits are the times allowed for each try. A boot takes seconds, but about one in thirty never answers, and says nothing.
var bootLimits = []time.Duration{45 * time.Second, 90 * time.Second, lab.Patience}

// boot powers the guest on, again if it hangs, and starts its services.
func (g *Guest) boot(ctx context.Context) error {
	var err error
	for _, limit := range bootLimits {
		err = g.powerOn(ctx, limit)
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
		fmt.Fprintf(os.Stderr, "%s did not boot within %s: %v\n", g.Name, limit, err)
		g.qemu.Kill()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lab.Patience)
	defer cancel()
	_, err = g.Run(ctx, g.setUpScript()+StartContainerd+StartKubelet)
	return err
}

// powerOn returns once the guest's shell answers.
func (g *Guest) powerOn(ctx context.Context, limit time.Duration) error {
	qemu, err := sandbox.Tool("nodes", "bin/qemu")
	if err != nil {
		return err
	}
	cmd := exec.Command(qemu, fmt.Sprintf("address=%s/24 gateway=%s", g.Address, address(g.cluster.Plane.Block, 1)),
		"-set", "drive.disk.file="+g.disk(),
		// With offloads, segments would cross the switch whole, whatever its MTU.
		"-netdev", "tap,id=net,vnet_hdr=off,script=no,downscript=no,ifname="+g.tap,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=net,romfile=,mac=52:54:00:00:00:%02x", g.index))
	if g.qemu, err = sandbox.Start(cmd, filepath.Join(g.cluster.dir, g.Name+".log")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return g.qemu.Await(ctx, func() error { _, err := g.Run(ctx, "true"); return err })
}

// Reboot cuts the guest's power and boots it again. It returns once the kubelet has been started.
func (g *Guest) Reboot(ctx context.Context) error {
	if _, err := g.Run(ctx, "sync"); err != nil {
		return err
	}
	g.qemu.Kill()
	return g.boot(ctx)
}

// Scripts for Run.
const (
	StartContainerd = inSystemGroup + "containerd' </dev/null >>/var/log/containerd.log 2>&1 &\n" +
		"until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done\n"
	StartKubelet = inSystemGroup + "kubelet $(cat /etc/kubernetes/flags)' </dev/null >>/var/log/kubelet.log 2>&1 &\n"
	StopKubelet  = "killall -9 kubelet\nwhile pidof kubelet >/dev/null; do sleep 0.2; done\n"

	inSystemGroup = "setsid sh -c 'echo $$ >/sys/fs/cgroup/system/cgroup.procs; exec "
)

// Run runs a shell script as root, up to the first command that fails, and returns its output.
func (g *Guest) Run(ctx context.Context, script string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(g.Address, "2323"))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	const succeeded = "script succeeded\n"
	if _, err := fmt.Fprintf(conn, "(\nset -e\n%s\nprintf '%s'\n) </dev/null 2>&1; exit\n", script, succeeded); err != nil {
		return "", err
	}
	received, err := io.ReadAll(conn)
	output, ok := strings.CutSuffix(string(received), succeeded)
	if ok {
		return output, nil
	}
	return output, errors.Join(fmt.Errorf("a script failed on %s: %s", g.Name, output), err)
}

// RunInPod is Run in the network namespace of the pod with this address.
func (g *Guest) RunInPod(ctx context.Context, podIP, command string) (string, error) {
	return g.Run(ctx, fmt.Sprintf(`for namespace in /var/run/netns/*; do
	if nsenter -n$namespace ip -o address | grep -q ' %s/'; then found=$namespace; fi
done
nsenter -n${found:?no pod has that address} %s`, podIP, command))
}
