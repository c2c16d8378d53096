package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// startGateway builds the real gateway and runs it on a free port. The client waits until it listens.
func startGateway(ctx context.Context, dir string) (url string, stop func(), err error) {
	fmt.Println("Building a gateway. The first build takes a minute.")
	binary, err := filepath.Abs(filepath.Join(dir, "gateway.exe")) // Windows needs the ending
	if err != nil {
		return "", nil, err
	}
	// Optimising it by its profile would compile every dependency anew.
	if output, err := exec.CommandContext(ctx, "go", "build", "-pgo=off", "-o", binary, "github.com/halfway/halfway/cmd/gateway").CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("run this in the repository with Go installed, or set HALFWAY_URL: %w\n%s", err, output)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address := free.Addr().String()
	if err := free.Close(); err != nil {
		return "", nil, err
	}
	gateway := exec.Command(binary, "--listen", address, "--data", filepath.Join(dir, "gateway"), "--min-free-disk", "256MiB", "--log-level", "error")
	gateway.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "HALFWAY_") })
	gateway.Stderr = os.Stderr
	return "http://" + address, func() {
		_ = gateway.Process.Kill() // it has synced all that it answered
		_ = gateway.Wait()
	}, gateway.Start()
}
