package capacity

import (
	"sync"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store"
)

const (
	wholeBackups  = 2
	tenantBackups = 3
)

// Backups bounds the backups in progress, since each keeps old data from being
// reclaimed. The operator's have places that no tenant can take.
type Backups struct {
	mutex   sync.Mutex
	running map[string]int
	tenants int
}

// NewBackups makes the budget.
func NewBackups() *Backups { return &Backups{running: map[string]int{}} }

// Admit makes room for a backup of a namespace, or with "" of them all, until release is called.
func (b *Backups) Admit(namespace string) (release func(), err error) {
	most, tenant := 1, 0
	if namespace == "" {
		most = wholeBackups
	} else if namespace != store.DefaultNamespace {
		tenant = 1
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.running[namespace] >= most {
		return nil, api.Problemf(api.CodeUnavailable, "your limit of backups in progress is %d: try again when one has finished", most)
	}
	if b.tenants+tenant > tenantBackups {
		return nil, api.Problemf(api.CodeUnavailable, "%d other namespaces are being backed up: try again when one has finished", tenantBackups)
	}
	b.running[namespace]++
	b.tenants += tenant
	return func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.running[namespace]--
		b.tenants -= tenant
	}, nil
}
