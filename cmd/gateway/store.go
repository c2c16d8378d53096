package main

// storeCommands back up, restore and verify the data.
type storeCommands struct{}
