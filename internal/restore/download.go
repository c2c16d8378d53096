package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/backup"
)

// stallTimeout ends a download that has stopped moving, so that a nightly job never hangs.
const stallTimeout = time.Minute

var errStalled = fmt.Errorf("the gateway sent nothing for %s", stallTimeout)

// Download saves a running gateway's backup. The file takes its name only once
// it is verified and durable, so an earlier one of that name outlives a failure.
// Progress gets a copy of the bytes.
func Download(ctx context.Context, url, token, path string, progress io.Writer) (records uint64, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if existing, err := os.Stat(path); err == nil && !existing.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is a directory or a device: give the name of a file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*") // readable by its owner alone
	if err != nil {
		return 0, fmt.Errorf("write to the directory %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	records, err = fetch(ctx, url, token, io.MultiWriter(file, progress))
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, err
	}
	return records, syncDirectory(filepath.Dir(path))
}

func fetch(ctx context.Context, url, token string, to io.Writer) (records uint64, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(url, "/")+"/backup", nil)
	if err != nil {
		return 0, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, fmt.Errorf("%w; check --url or HALFWAY_URL, and that the gateway runs", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, refusal(response)
	}
	return backup.Verify(io.TeeReader(response.Body, io.MultiWriter(to, onWrite(func() error {
		stall.Reset(stallTimeout)
		return nil
	}))))
}

func refusal(response *http.Response) error {
	var problem api.Problem
	if json.UnmarshalRead(io.LimitReader(response.Body, 64<<10), &problem) != nil || problem.Code == "" {
		return fmt.Errorf("%s answered with status %d, and not as a gateway does: check --url", response.Request.URL.Redacted(), response.StatusCode)
	}
	if problem.Code == api.CodeUnauthorized {
		return errors.New("the gateway needs an admin's token: give one with --token or HALFWAY_TOKEN")
	}
	return fmt.Errorf("the gateway refused: %s", problem.Detail)
}

// onWrite is a writer that only takes note.
type onWrite func() error

func (note onWrite) Write(data []byte) (int, error) { return len(data), note() }

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
