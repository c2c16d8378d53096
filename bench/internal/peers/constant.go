package peers

import (
	"net/url"
	"os/exec"
	"syscall"

	"github.com/halfway/halfway/bench/internal/gateway"
	"github.com/halfway/halfway/bench/internal/load"
	"github.com/halfway/halfway/bench/internal/site"
)

// StartConstant starts a server that does no work: a yardstick for single calls, and not a rival.
func StartConstant(s *site.Site, _ load.Shape) (*load.System, error) {
	binary, err := s.Build("constant", ".", "./constant")
	if err != nil {
		return nil, err
	}
	address, err := site.FreeAddress()
	if err != nil {
		return nil, err
	}
	server, err := s.Start(exec.Command(binary, address.String()), syscall.SIGKILL, site.Listening(address))
	if err != nil {
		return nil, err
	}
	e := gateway.NewEndpoint(s, &url.URL{Scheme: "http", Host: address.String()})
	return &load.System{Produce: e.ProduceSingly, ServerPIDs: []int{server.PID()}}, nil
}
