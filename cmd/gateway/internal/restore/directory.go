package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/halfway/halfway/broker"
	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/record"
)

// quiet is the store's log. What matters comes back as an error.
var quiet = slog.New(slog.DiscardHandler)

// ToDirectory loads a backup into a directory that is empty or new, and after a
// failure leaves it as it was. It works in place, since the directory may be a mount point.
func ToDirectory(ctx context.Context, dir string, file io.Reader) (summary backup.Summary, err error) {
	errNotEmpty := fmt.Errorf("%s is not empty: restore into an empty or new directory", dir)
	created := missing(dir)
	if held, err := contents(dir); len(held) > 0 {
		return summary, errNotEmpty
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return summary, err
	}
	data, err := badgerstore.Open(dir, quiet)
	if errors.Is(err, badgerstore.ErrLocked) {
		return summary, err // a gateway has just taken the directory, so its files are not ours to remove
	}
	if err == nil {
		if held, _ := data.Scan(store.FirstKey, store.EndKey, 1); len(held) > 0 {
			return summary, errors.Join(errNotEmpty, data.Close())
		}
		summary, err = load(ctx, file, data)
		err = cmp.Or(err, data.Close())
	}
	if err != nil {
		return summary, errors.Join(err, undo(dir, created))
	}
	for _, path := range created {
		err = cmp.Or(err, durable.SyncDirectory(filepath.Dir(path)))
	}
	return summary, err
}

// missing lists dir and its parents, for as long as they do not exist.
func missing(dir string) (paths []string) {
	for dir = filepath.Clean(dir); !slices.Contains(paths, dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		paths = append(paths, dir)
	}
	return paths
}

// contents leaves out what a fresh file system has.
func contents(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == "lost+found" }), err
}

func undo(dir string, created []string) (err error) {
	entries, _ := contents(dir) // it may never have been made
	for _, entry := range entries {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	for _, path := range created {
		_ = os.Remove(path) // a parent stays if something else has moved in
	}
	return err
}

// VerifyDirectory reads every record of a stopped gateway, and then inspects
// them. Progress is called as it goes.
func VerifyDirectory(ctx context.Context, dir string, progress func()) (held Contents, err error) {
	err = migration().Inspect(ctx, dir, func(dir string) (err error) {
		held, err = verifyDirectory(ctx, dir, progress)
		return err
	})
	return held, err
}

func verifyDirectory(ctx context.Context, dir string, progress func()) (_ Contents, err error) {
	data, err := badgerstore.OpenExisting(dir, quiet)
	if err != nil {
		return Contents{}, err
	}
	defer func() { err = cmp.Or(err, data.Close()) }()
	var doubt error
	if data.Unwitnessed {
		// Only the first opening can tell, so this does what a gateway would have done.
		doubt = cmp.Or(broker.RenewEpochs(data), record.Damaged("the record of the last commit was gone, so the latest commits may be missing: a new epoch has begun"))
	}
	held, err := inspect(ctx, data, progress)
	if err == nil { // else this would name the first of the same faults, and less clearly
		err = readAll(ctx, data, progress)
	}
	return held, errors.Join(doubt, err)
}

// readAll has the store check each record's checksum.
func readAll(ctx context.Context, data store.Store, progress func()) error {
	snapshot, err := data.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	_, err = backup.Write(onWrite(func() error {
		progress()
		return ctx.Err()
	}), snapshot, store.FirstKey, store.EndKey)
	return err
}
