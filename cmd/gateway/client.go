package main

// clientCommands work through a running gateway.
type clientCommands struct{}
