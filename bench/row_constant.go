package main

import (
	"net/url"
	"os/exec"
	"syscall"
)

func startConstant(s *site, _ shape) (*system, error) {
	binary, err := s.build("constant", ".", "./constant")
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	server, err := s.start(exec.Command(binary, address.String()), syscall.SIGKILL, listening(address))
	if err != nil {
		return nil, err
	}
	e := newEndpoint(s, &url.URL{Scheme: "http", Host: address.String()}, nil)
	return &system{produce: e.produceSingly, serverPIDs: []int{server.PID()}}, nil
}
