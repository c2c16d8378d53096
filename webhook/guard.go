package webhook

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"

	"github.com/halfway/halfway/api"
)

// errRefused marks an address that calls may not be sent to.
var errRefused = errors.New("the gateway may not call this address")

// Registered URLs are usually private or loopback, so unlike a common SSRF guard this
// one allows those, and lists what it denies.
var metadataServices = []netip.Prefix{
	netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba Cloud
	netip.MustParsePrefix("168.63.129.16/32"),       // Azure
	netip.MustParsePrefix("192.0.0.192/32"),         // Oracle Cloud
	netip.MustParsePrefix("fd00:ec2::/32"),          // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),       // Google Cloud
	netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle Cloud
	netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Linode
	netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
	netip.MustParsePrefix("fd00:100::100:200/128"),  // Alibaba Cloud
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Guard judges the addresses that calls would be sent to.
type Guard struct {
	// Own lists the addresses at which the gateway itself answers.
	Own []netip.AddrPort
	// Allowed, if not empty, narrows the rest.
	Allowed []netip.Prefix
}

// OwnAddresses lists where a listener can be reached from this machine.
func OwnAddresses(listener netip.AddrPort) ([]netip.AddrPort, error) {
	own := []netip.AddrPort{listener}
	if !listener.Addr().IsUnspecified() {
		return own, nil
	}
	interfaces, err := net.InterfaceAddrs()
	for _, address := range interfaces {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, netip.AddrPortFrom(prefix.Addr(), listener.Port()))
		}
	}
	return own, err
}

// judge refuses an address, or returns nil.
func (g Guard) judge(target netip.AddrPort) error {
	address := target.Addr().Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	within := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	isOwn := func(own netip.AddrPort) bool {
		return own.Port() == target.Port() && (own.Addr().Unmap() == address || own.Addr().IsUnspecified() && address.IsLoopback())
	}
	switch {
	case address.IsLinkLocalUnicast() || slices.ContainsFunc(metadataServices, within):
		return fmt.Errorf("%w: %s is a link-local or cloud metadata address", errRefused, address)
	case address.IsUnspecified() || address.IsMulticast():
		return fmt.Errorf("%w: %s names no one host", errRefused, address)
	case slices.ContainsFunc(g.Own, isOwn):
		return fmt.Errorf("%w: %s is the gateway itself", errRefused, target)
	case len(g.Allowed) > 0 && !slices.ContainsFunc(g.Allowed, within):
		return fmt.Errorf("%w: %s is outside --allow-target", errRefused, address)
	}
	return nil
}

// JudgeURL tells a user at once of a URL that spells out a refused address. A
// host name is judged at each call, by the address that is dialled.
func (g Guard) JudgeURL(field, text string) error {
	parsed, err := url.Parse(text)
	if err != nil {
		return api.Invalidf(field, "is not a URL: give a whole http or https one")
	}
	port := uint64(80)
	if parsed.Port() != "" {
		if port, err = strconv.ParseUint(parsed.Port(), 10, 16); err != nil {
			return api.Invalidf(field, "has port %.10s: give one up to 65535", parsed.Port())
		}
	} else if parsed.Scheme == "https" {
		port = 443
	}
	if address, notLiteral := netip.ParseAddr(parsed.Hostname()); notLiteral == nil {
		if err := g.judge(netip.AddrPortFrom(address, uint16(port))); err != nil {
			return api.FieldProblemf(api.CodeTargetRefused, field, "is refused (%s): give the endpoint's own address", err)
		}
	}
	return nil
}

// control is the dialer's hook, which sees each address after its name has been resolved.
func (g Guard) control(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return g.judge(target)
}
