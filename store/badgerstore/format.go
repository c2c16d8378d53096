package badgerstore

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/halfway/halfway/store/durable"
	"github.com/halfway/halfway/store/record"
)

// FormatFile names the directory's format in one line of text. Format 1 was a
// single Badger database with a file of this name, so a gateway of that time
// refuses the directory, where it would otherwise start an empty store beside ours.
const FormatFile = "MANIFEST"

const formatLayout = "halfway data, format %d\n"

// checkFormat refuses a directory in another format, and marks a new one.
func checkFormat(dir string) error {
	path := filepath.Join(dir, FormatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return durable.WriteFile(path, func(file io.Writer) error {
			_, err := fmt.Fprintf(file, formatLayout, record.Format)
			return err
		})
	} else if err != nil {
		return err
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatLayout, &format); err != nil || format < record.Format {
		return record.Damaged("the file %s does not name a format: restore a backup", path)
	}
	if format > record.Format {
		return fmt.Errorf("the data is in format %d, and this gateway reads up to format %d: run a newer gateway", format, record.Format)
	}
	return nil
}
