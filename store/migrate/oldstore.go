package migrate

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

// A directory of format 1 is one Badger database, with two journal files for the
// batches that it does not have yet, and a witness of the latest commit and batch.
const oldWitness = "last-commit"

var (
	numberedFile  = regexp.MustCompile(`^\d+\.(sst|vlog|mem|journal)$`)
	otherOldNames = []string{badger.KeyRegistryFileName, "DISCARD", "LOCK", oldWitness, "last-sound", "collecting", workDir}
	// Every commit wrote commitKey, so its versions number the commits. Its value is
	// a count of garbage, and the number of the last batch that Badger holds.
	commitKey = []byte("\x00commit")
)

// oldStore reads a directory of format 1, without changing it.
type oldStore struct {
	db          *badger.DB
	txn         *badger.Txn
	log         *slog.Logger
	journal     [][]store.Write // to be applied after what Badger has
	unwitnessed bool
}

// openOld lets Badger recover from a crash in a scratch directory, which shares the large files.
func openOld(dir, scratch string, log *slog.Logger) (_ *oldStore, err error) {
	flushed, err := verifyTables(dir)
	if err != nil {
		return nil, err
	}
	values := filepath.Join(scratch, "values")
	if err := linkFiles(dir, scratch, values, flushed); err != nil {
		return nil, err
	}
	const memTableBytes, never = 32 << 20, 1 << 20 // Badger cannot replay a log into a smaller table than format 1's
	settings := badger.DefaultOptions(scratch).WithLogger(nil).WithMetricsEnabled(false).WithMemTableSize(memTableBytes).
		WithNumCompactors(0).WithNumLevelZeroTables(never).WithNumLevelZeroTablesStall(2 * never).WithValueLogFileSize(1 << 20).
		WithVerifyValueChecksum(true).WithCompression(options.None).WithBlockCacheSize(0)
	// This turns the write-ahead logs into tables. It is not shown the value logs, since it would cut one short at a bad value.
	db, err := badger.OpenManaged(settings)
	if err == nil {
		if err = db.Close(); err == nil {
			db, err = badger.OpenManaged(settings.WithValueDir(values).WithReadOnly(true))
		}
	}
	if err != nil {
		line, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("its Badger database is damaged, or cannot be read: %.300s", line)
	}
	old := &oldStore{db: db, txn: db.NewTransactionAt(math.MaxUint64, false), log: log}
	if err := old.checkNothingIsLost(dir, flushed); err != nil {
		return nil, errors.Join(err, old.close())
	}
	return old, nil
}

// linkFiles copies what Badger will change, and links what it will only read.
func linkFiles(dir, tables, values string, flushed uint64) error {
	files, err := os.ReadDir(dir)
	err = cmp.Or(err, os.MkdirAll(values, 0o700))
	for i := 0; i < len(files) && err == nil; i++ {
		name := files[i].Name()
		from, kind := filepath.Join(dir, name), filepath.Ext(name)
		if info, err := files[i].Info(); err != nil {
			return err
		} else if info.Size() == 0 {
			continue // a crash left it, and Badger would refuse it
		}
		switch {
		case name == badger.ManifestFilename, name == badger.KeyRegistryFileName:
			err = copyFile(from, filepath.Join(tables, name))
		case !numberedFile.MatchString(name):
		case kind == ".sst":
			err = os.Link(from, filepath.Join(tables, name))
		case kind == ".vlog":
			err = os.Link(from, filepath.Join(values, name))
		case kind == ".mem":
			// A log that was flushed long ago, and kept by a reader, would bring deleted keys back.
			if first := firstCommit(from); first == 0 || first > flushed {
				err = copyFile(from, filepath.Join(tables, name))
			}
		}
	}
	return err
}

// checkNothingIsLost reads the journal, and holds it and Badger's commits against what was acknowledged.
func (o *oldStore) checkNothingIsLost(dir string, flushed uint64) error {
	versions := o.txn.NewKeyIterator(commitKey, badger.IteratorOptions{AllVersions: true})
	defer versions.Close()
	var newest, held, unflushed uint64
	if versions.Rewind(); versions.Valid() {
		newest = versions.Item().Version()
		value, err := versions.Item().ValueCopy(nil)
		if err != nil {
			return err
		}
		fields := record.Read(value)
		_, held = fields.Uint(), fields.Uint()
	}
	for ; versions.Valid() && versions.Item().Version() > flushed; versions.Next() {
		unflushed++
	}
	through, whole, err := o.readJournals(dir, held)
	if err != nil {
		return err
	}

	path := filepath.Join(dir, oldWitness)
	sealed, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && len(sealed) == 0 {
		o.unwitnessed = newest+through > 0
		return nil
	} else if err != nil {
		return err
	}
	var acknowledged [16]byte
	witness, damage := store.Unseal(oldWitness, sealed)
	copy(acknowledged[:], witness)
	if damage != nil || !whole || flushed+unflushed != newest ||
		newest < binary.BigEndian.Uint64(acknowledged[:]) || through < binary.BigEndian.Uint64(acknowledged[8:]) {
		return record.Damaged("acknowledged writes are missing from its logs; restore a backup, or delete %s to go on without them, in a new epoch", path)
	}
	return nil
}

func (o *oldStore) items(visit func(*badger.Item) error) error {
	records := o.txn.NewIterator(badger.IteratorOptions{})
	defer records.Close()
	for records.Seek([]byte(store.FirstKey)); records.Valid(); records.Next() {
		if err := visit(records.Item()); err != nil {
			return err
		}
	}
	return nil
}

func (o *oldStore) measure() (records int, bytes int64) {
	_ = o.items(func(item *badger.Item) error {
		records, bytes = records+1, bytes+item.KeySize()+item.ValueSize()
		return nil
	})
	return records, bytes
}

// each visits what Badger has. A damaged body is left out, so that it goes on
// reading as damaged and stops nothing else. Any other damage is an error.
func (o *oldStore) each(visit func(store.Pair) error) error {
	inJournal := map[string]bool{}
	for _, batch := range o.journal {
		for _, write := range batch {
			inJournal[write.Key] = true
		}
	}
	return o.items(func(item *badger.Item) error {
		key := string(item.Key())
		if inJournal[key] {
			return nil
		}
		sealed, err := item.ValueCopy(nil)
		if err != nil {
			return err
		}
		return visitSealed(key, sealed, o.log, visit)
	})
}

func visitSealed(key string, sealed []byte, log *slog.Logger, visit func(store.Pair) error) error {
	value, err := store.Unseal(key, sealed)
	if err == nil {
		return visit(store.Pair{Key: key, Value: value})
	}
	if _, own := store.SplitKey(key); strings.HasPrefix(own, record.Body) {
		log.Error("a message's body is damaged, and is not migrated", "error", err)
		return nil
	}
	return fmt.Errorf("%w: restore a backup", err)
}

func (o *oldStore) close() error {
	o.txn.Discard()
	return o.db.Close()
}
