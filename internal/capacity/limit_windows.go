package capacity

// OpenFileLimit is how many handles the process may hold.
func OpenFileLimit() (int, error) { return 1 << 24, nil }
