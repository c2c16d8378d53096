package migrate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/halfway/halfway/store/record"
)

// verifyTables checks the tables before Badger sees them, since it reads a damaged
// block as the end of the keys. It returns the latest commit in any table.
func verifyTables(dir string) (flushed uint64, err error) {
	manifest, err := readManifest(dir)
	if err != nil {
		return 0, damagedFile(badger.ManifestFilename, err)
	}
	for id := range manifest.Tables {
		newest, err := verifyTable(table.NewFilename(id, dir))
		if err != nil {
			return 0, damagedFile(table.IDToFilename(id), err)
		}
		flushed = max(flushed, newest)
	}
	return flushed, nil
}

func damagedFile(name string, cause error) error {
	if _, ofTheSystem := errors.AsType[*fs.PathError](cause); ofTheSystem && !errors.Is(cause, fs.ErrNotExist) {
		return cause
	}
	return record.Damaged("the file %s is missing or unreadable: restore a backup", name)
}

func readManifest(dir string) (manifest badger.Manifest, err error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return manifest, err
	}
	defer file.Close()
	manifest, end, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if err != nil {
		return manifest, err
	}
	// Badger takes an unfinished last record for a crash. If its checksum fits some
	// of what follows, the record is whole, and it is its length that is damaged.
	tail, err := io.ReadAll(io.NewSectionReader(file, end, 1<<40))
	for sum, i := uint32(0), 8; i < len(tail); i++ {
		if sum = crc32.Update(sum, y.CastagnoliCrcTable, tail[i:i+1]); sum == binary.BigEndian.Uint32(tail[4:]) {
			return manifest, errors.New("a record has the wrong length")
		}
	}
	return manifest, err
}

func verifyTable(path string) (newest uint64, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	defer func() {
		if recover() != nil {
			err = errors.New("its structure is broken")
		}
	}()
	opened, err := table.OpenInMemoryTable(data, 0, &table.Options{})
	if err != nil {
		return 0, err
	}
	return opened.MaxVersion(), opened.VerifyChecksum()
}

// firstCommit returns the version of the first sound entry of a commit in a write-ahead
// log, or zero. After a header, an entry is two bytes of flags, three varints (key
// length, value length, expiry), the key with its version, the value and a checksum.
func firstCommit(path string) uint64 {
	const headerBytes, versionBytes, inCommit = 20, 8, 1 << 6
	data, _ := os.ReadFile(path) // copying it will meet the error
	for data = data[min(headerBytes, len(data)):]; len(data) > 2; {
		fields := bytes.NewReader(data[2:])
		keyBytes, _ := binary.ReadUvarint(fields)
		valueBytes, _ := binary.ReadUvarint(fields)
		_, err := binary.ReadUvarint(fields)
		if left := uint64(fields.Len()); err != nil || keyBytes <= versionBytes || max(keyBytes, valueBytes) > left || keyBytes+valueBytes+crc32.Size > left {
			break
		}
		keyAt := len(data) - fields.Len()
		end := keyAt + int(keyBytes+valueBytes)
		if data[0]&inCommit != 0 && crc32.Checksum(data[:end], y.CastagnoliCrcTable) == binary.BigEndian.Uint32(data[end:]) {
			return y.ParseTs(data[keyAt:][:keyBytes])
		}
		data = data[end+crc32.Size:]
	}
	return 0
}

// copyFile leaves the zeros at the end of a file as a hole, as they are in Badger's logs.
func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(to, bytes.TrimRight(data, "\x00"), 0o600), os.Truncate(to, int64(len(data))))
}
