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

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/badgerstore"
	"github.com/halfway/halfway/store/durable"
)

// quiet is the store's log. What matters comes back as an error.
var quiet = slog.New(slog.DiscardHandler)

// ToDirectory loads a backup into a directory that is empty or new, and after a
// failure leaves it as it was. It works in place, since the directory may be a mount point.
func ToDirectory(ctx context.Context, dir string, file io.Reader) (summary backup.Summary, err error) {
	errNotEmpty := fmt.Errorf("%s is not empty: restore into an empty or new directory", dir)
	created := missingDirs(dir)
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

// missingDirs lists dir and its parents, for as long as they do not exist.
func missingDirs(dir string) (paths []string) {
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
