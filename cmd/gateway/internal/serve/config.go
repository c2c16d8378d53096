package serve

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/halfway/halfway/internal/fencedb"
	"github.com/halfway/halfway/txn"
)

// Config is a gateway's settings.
type Config struct {
	Listen string
	Data   string
	// Postgres, if set, takes the place of Data.
	Postgres, Advertise string
	Lease               time.Duration
	AllowFsyncOff       bool
	// ShutdownDelay is how long a stopping gateway serves on, unready. If nil, it depends on where it runs.
	ShutdownDelay  *time.Duration
	Checks         txn.CheckSettings
	Retention      time.Duration
	Heartbeat      time.Duration
	MinFreeDisk    int64
	MaxConnections int
	// Fences are the producers' databases, by namespace and producer.
	Fences    map[string]map[string]fencedb.Database
	FenceKeep time.Duration
	// AdminToken turns the login on. Beyond loopback, one is generated if it is empty.
	AdminToken         string
	PreviousAdminToken string
	TLSCert, TLSKey    string
	AllowOrigins       []string
	AllowTargets       []netip.Prefix
	Version            string
	Log                *slog.Logger
}
