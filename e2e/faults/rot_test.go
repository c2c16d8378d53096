//go:build integration && linux

package faults_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/e2e/harness/gatewaytest"
)

const (
	rotTransactions = 400     // enough for the index to store a run
	fillerBytesEach = 200_000 // after each 20 transactions
)

// rotting is a store that a test damages.
type rotting interface {
	// copyTo gives another gateway a copy of the stopped one's store.
	copyTo(*testing.T, *gatewaytest.Gateway) rotting
	holds(pattern []byte) bool
	// flipIn flips a bit wherever a pattern is stored.
	flipIn(pattern []byte)
	// size is in any unit.
	size() int64
}

// indexEntry is the end of what the index stores for an id or a key.
func indexEntry(name string) []byte {
	return binary.LittleEndian.AppendUint32(nil, uint32(xxhash.Sum64String(name)>>32))
}

// aimedDamage hits what says that a transaction was rolled back.
func aimedDamage() map[string]func(rotting) {
	aim := func(pattern func(n int) []byte) func(rotting) {
		return func(r rotting) { r.flipIn(pattern(10*rand.IntN(rotTransactions/20) + 3)) }
	}
	return map[string]func(rotting){
		"an id in the index":  aim(func(n int) []byte { return indexEntry(ledgerID(n)) }),
		"a key in the index":  aim(func(n int) []byte { return indexEntry(ledgerKey(n)) }),
		"an id in its record": aim(func(n int) []byte { return []byte(ledgerID(n)) }),
	}
}

// rot does each kind of damage to a copy of one store: while its gateway runs, and during a short stop.
func rot(t *testing.T, prepare func(*testing.T) *gatewaytest.Gateway, open func(*gatewaytest.Gateway) rotting, damages map[string]func(rotting)) {
	g := prepare(t)
	g.Start()
	sound, l := open(g), newLedger(g, "default", 600)
	for l.Count < rotTransactions {
		require.NoError(t, l.add(g, 20))
		g.Do("POST", "/publish", api.Half{Topic: "filler", BodyBase64: make([]byte, fillerBytesEach)}).Expect(201)
	}
	require.Eventually(t, func() bool { return sound.holds(indexEntry(ledgerID(rotTransactions / 2))) }, gatewaytest.Patience, 100*time.Millisecond)
	g.Stop()

	var cases errgroup.Group
	cases.SetLimit(12) // each mostly waits for the store's next round of work
	var mutex sync.Mutex
	outcomes := map[string]int{}
	maps.Copy(damages, aimedDamage())
	for round := range max(2, 2**flips/3) {
		for name, damage := range damages {
			running := round%2 == 0
			cases.Go(func() error {
				t.Run(fmt.Sprintf("%s, running %t", name, running), func(t *testing.T) {
					g := prepare(t)
					outcome := suffer(t, g, *l, sound.copyTo(t, g), running, damage)
					mutex.Lock()
					defer mutex.Unlock()
					outcomes[outcome]++
				})
				return nil
			})
		}
	}
	require.NoError(t, cases.Wait())
	t.Log(outcomes)
}

// The last is how Badger ends the process, for a few bits in the index of a table that it has open.
var damageInLog = regexp.MustCompile("damaged|the store has failed|Assert failed")

// suffer holds a gateway to its ledger after the damage, after its segments have been copied forward, and after a restart.
func suffer(t *testing.T, g *gatewaytest.Gateway, l ledger, data rotting, running bool, damage func(rotting)) (outcome string) {
	outcome = "right data"
	judge := func(errs ...error) {
		t.Helper()
		for _, err := range errs {
			require.NotErrorIs(t, err, errWrong)
			if problem, answered := errors.AsType[*api.Problem](err); answered {
				require.GreaterOrEqual(t, problem.Status, 500, "%s", err)
			}
			if isDamage(err) && outcome != "stopped" {
				outcome = "corrupt_data"
			} else if err != nil {
				require.Eventually(t, func() bool { return damageInLog.MatchString(g.Log()) }, gatewaytest.Patience, 10*time.Millisecond, "%s", err)
				outcome = "stopped"
			}
		}
	}
	check := func() {
		t.Helper()
		if judge(l.checkIDs(g)); outcome != "stopped" {
			judge(l.checkKeys(g), l.checkLog(g))
		}
	}
	if running {
		g.Start()
		require.NoError(t, errors.Join(l.add(g, 10), l.checkLog(g))) // which opens a segment for writing, and others for reading
	}
	if damage(data); !running {
		judge(g.TryStart())
	}
	if outcome != "stopped" {
		judge(l.checkIDs(g))
	}

	before, logged := data.size(), len(g.Log())
	if outcome != "stopped" {
		if deleted, err := g.Try(g.Request("DELETE", "/topics/filler", nil)); err == nil && deleted.Status == 204 {
			require.Eventually(t, func() bool {
				return data.size() < before/2 || hasExited(g) || damageInLog.MatchString(g.Log()[logged:])
			}, gatewaytest.Patience, 50*time.Millisecond, "the segments were never copied forward")
		}
		check()
	}
	g.Signal(syscall.SIGTERM)
	g.Wait()
	judge(g.TryStart())
	judge(l.checkRollbacks(g))
	check()
	return outcome
}

type rottingDirectory struct {
	t   *testing.T
	dir string
}

func (r rottingDirectory) copyTo(t *testing.T, g *gatewaytest.Gateway) rotting {
	require.NoError(t, exec.Command("cp", "-RT", r.dir, g.Data).Run())
	return rottingDirectory{t, g.Data}
}

// each visits the value logs, less any that the gateway removes meanwhile.
func (r rottingDirectory) each(visit func(path string, content []byte)) {
	paths, _ := filepath.Glob(filepath.Join(r.dir, "segments", "*", "*.vlog"))
	for _, path := range paths {
		visit(path, written(path))
	}
}

func (r rottingDirectory) holds(pattern []byte) (found bool) {
	r.each(func(_ string, content []byte) { found = found || bytes.Contains(content, pattern) })
	return found
}

func (r rottingDirectory) flipIn(pattern []byte) {
	require.Eventually(r.t, func() (flipped bool) {
		r.each(func(path string, content []byte) {
			if at := bytes.LastIndex(content, pattern); at >= 0 && flipAt(path, content, at) == nil {
				flipped = true
			}
		})
		return flipped
	}, gatewaytest.Patience, time.Millisecond)
}

func (r rottingDirectory) size() int64 {
	segments, _ := os.ReadDir(filepath.Join(r.dir, "segments"))
	return int64(len(segments))
}

func TestRotInADirectoryNeverUndoesADecision(t *testing.T) {
	damages := map[string]func(rotting){}
	for _, kind := range strings.Fields("MANIFEST last-batch journal/ segments/.vlog segments/.sst segments/MANIFEST segments/KEYREGISTRY segments/SEAL segments/.mem") {
		damages[strings.ReplaceAll(kind, "/", " ")] = func(r rotting) {
			d := r.(rottingDirectory)
			require.Eventually(d.t, func() bool {
				names := filesByKind(d.dir)[kind]
				if len(names) == 0 {
					return kind == "segments/.mem" // a stopped gateway has none
				}
				name := names[rand.IntN(len(names))]
				at, err := flipBit(filepath.Join(d.dir, name))
				d.t.Logf("byte %d of %s", at, name)
				return err == nil
			}, gatewaytest.Patience, time.Millisecond)
		}
	}
	rot(t, withSmallSegments, func(g *gatewaytest.Gateway) rotting { return rottingDirectory{t, g.Data} }, damages)
}

// rottingDatabase holds no connection, since a database that is in use cannot be copied.
type rottingDatabase struct {
	t   *testing.T
	url string
}

func (r rottingDatabase) ask(query string) string {
	d := connectTo(r.t, r.url)
	defer d.Close(r.t.Context())
	var answer string
	require.NoError(r.t, d.QueryRow(r.t.Context(), query).Scan(&answer))
	return answer
}

func (r rottingDatabase) copyTo(t *testing.T, g *gatewaytest.Gateway) rotting {
	nameIn := func(url string) string { url, _, _ = strings.Cut(url, "?"); return path.Base(url) }
	name := nameIn(g.Postgres)
	connectTo(t, g.Postgres).exec(`CREATE DATABASE ` + name + `_copy TEMPLATE ` + nameIn(r.url))
	g.Postgres = strings.Replace(g.Postgres, "/"+name, "/"+name+"_copy", 1)
	return rottingDatabase{t, g.Postgres}
}

func (r rottingDatabase) holds(pattern []byte) bool {
	return r.ask(fmt.Sprintf(`SELECT count(*)::text FROM halfway_blocks WHERE position('\x%x' IN data) > 0`, pattern)) != "0"
}

// change requires a statement to change some row.
func (r rottingDatabase) change(statement string) {
	require.NotEqual(r.t, "0", r.ask(`WITH changed AS (`+statement+` RETURNING 1) SELECT count(*)::text FROM changed`))
}

func (r rottingDatabase) flipIn(pattern []byte) {
	at := fmt.Sprintf(`position('\x%x' IN data) - 1`, pattern)
	r.change(`UPDATE halfway_blocks SET data = set_byte(data, ` + at + `, get_byte(data, ` + at + `) # 4) WHERE ` + at + ` >= 0`)
}

func (r rottingDatabase) size() (total int64) {
	_, err := fmt.Sscan(r.ask(`SELECT coalesce(sum(length(data)), 0)::text FROM halfway_blocks`), &total)
	require.NoError(r.t, err)
	return total
}

func TestRotInPostgreSQLNeverUndoesADecision(t *testing.T) {
	anyBlock := fmt.Sprintf(` WHERE address = (SELECT address FROM halfway_blocks WHERE length(data) < %d ORDER BY random() LIMIT 1)`, fillerBytesEach)
	damages := map[string]func(rotting){}
	for name, statement := range map[string]string{
		"a block deleted":      `DELETE FROM halfway_blocks` + anyBlock,
		"a block cut short":    `UPDATE halfway_blocks SET data = substring(data FOR length(data) / 2)` + anyBlock,
		"the log's end gone":   `DELETE FROM halfway_log WHERE number = (SELECT max(number) FROM halfway_log)`,
		"the log's end filled": `UPDATE halfway_log SET changes = changes || '\x00' WHERE number = (SELECT max(number) FROM halfway_log)`,
	} {
		damages[name] = func(r rotting) { r.(rottingDatabase).change(statement) }
	}
	rot(t, func(t *testing.T) *gatewaytest.Gateway {
		g := gatewaytest.New(t, "--lease", "2s")
		g.Postgres = gatewaytest.NewDatabase(t)
		return g
	}, func(g *gatewaytest.Gateway) rotting { return rottingDatabase{t, g.Postgres} }, damages)
}
