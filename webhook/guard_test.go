package webhook

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The guard is tested as a function: nothing here dials.

func TestTheGuardJudgesEverySpellingOfAnAddress(t *testing.T) {
	guard := Guard{Own: []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:8080"), netip.MustParseAddrPort("[::]:7070")}}
	for _, allowed := range []string{"127.0.0.1:9000", "127.0.0.2:8080", "[::1]:9000", "10.0.0.5:8080", "[fd12::1]:80", "203.0.113.7:443"} {
		assert.NoError(t, guard.control("tcp", allowed, nil))
	}
	for _, refused := range []string{
		"169.254.169.254:80", "[::ffff:169.254.169.254]:80", "[64:ff9b::a9fe:a9fe]:80", "[fe80::1%eth0]:80", "[fd00:ec2::254]:80",
		"[fd00:c1::a9fe:a9fe]:80", "[fd00:a9fe:a9fe::1]:80", "[fd00:42::42]:80", "[fd00:100::100:200]:80",
		"100.100.100.200:80", "168.63.129.16:80", "0.0.0.0:9000", "[::]:9000", "224.0.0.1:80",
		"127.0.0.1:8080", "[::ffff:127.0.0.1]:8080", "127.9.9.9:7070", "[::1]:7070", "not an address",
	} {
		assert.ErrorIs(t, guard.control("tcp", refused, nil), errRefused, refused)
	}
}

func TestAllowedRangesOnlyNarrow(t *testing.T) {
	guard := Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("169.254.0.0/16")}}
	assert.NoError(t, guard.JudgeURL("checkUrl", "http://10.1.2.3/check"))
	assert.NoError(t, guard.JudgeURL("checkUrl", "https://shop.example/check"), "a name is judged when it is dialled")
	assert.ErrorContains(t, guard.JudgeURL("checkUrl", "http://192.168.0.1/check"), "--allow-target")
	assert.ErrorContains(t, guard.JudgeURL("checkUrl", "http://169.254.169.254/"), "link-local")
	assert.ErrorContains(t, guard.JudgeURL("checkUrl", "http://10.1.2.3:65536/"), "port")
}
