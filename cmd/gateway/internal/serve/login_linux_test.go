package serve

import (
	"encoding/binary"
	"log/slog"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The kernel reports no sync, but nothing else has a reason to open the directory.
func TestTheDirectoryIsSyncedOnceTheAdminTokenHasItsName(t *testing.T) {
	config := Config{Data: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	watch, err := syscall.InotifyInit1(syscall.IN_NONBLOCK)
	require.NoError(t, err)
	defer syscall.Close(watch)
	_, err = syscall.InotifyAddWatch(watch, config.Data, syscall.IN_MOVED_TO|syscall.IN_OPEN)
	require.NoError(t, err)

	_, err = adminToken(config, &net.TCPAddr{IP: net.IPv4zero})
	require.NoError(t, err)

	events := make([]byte, 4096)
	size, err := syscall.Read(watch, events)
	require.NoError(t, err)
	var seen []uint32
	for events = events[:size]; len(events) > 0; {
		var event syscall.InotifyEvent
		_, err := binary.Decode(events, binary.NativeEndian, &event)
		require.NoError(t, err)
		seen, events = append(seen, event.Mask), events[syscall.SizeofInotifyEvent+event.Len:]
	}
	require.Equal(t, []uint32{syscall.IN_OPEN, syscall.IN_MOVED_TO, syscall.IN_OPEN | syscall.IN_ISDIR}, seen)
}
