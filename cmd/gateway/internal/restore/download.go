package restore

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/backup"
	"github.com/halfway/halfway/store/durable"
)

// stallTimeout ends a download that has stopped moving, so that a nightly job never hangs.
const stallTimeout = time.Minute

var errStalled = fmt.Errorf("the gateway sent nothing for %s", stallTimeout)

// Download saves a running gateway's backup. The file takes its name only once
// it is verified and durable, so an earlier one of that name outlives a failure.
// Progress gets a copy of the bytes.
func Download(ctx context.Context, url, token, path string, progress io.Writer) (summary backup.Summary, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if existing, err := os.Stat(path); err == nil && !existing.Mode().IsRegular() {
		return summary, fmt.Errorf("%s is a directory or a device: give the name of a file", path)
	}
	err = durable.WriteFile(path, func(file io.Writer) (err error) {
		summary, err = fetch(ctx, url, token, io.MultiWriter(file, progress))
		return err
	})
	return summary, err
}

func fetch(ctx context.Context, url, token string, to io.Writer) (summary backup.Summary, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(url, "/")+"/backup", nil)
	if err != nil {
		return summary, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// A redirect could take the token to another host, or off TLS.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := direct.Do(request)
	if err != nil {
		return summary, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return summary, refusal(response)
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
	return &problem
}

// onWrite is a writer that drops the data, and calls itself at each write.
type onWrite func() error

func (note onWrite) Write(data []byte) (int, error) { return len(data), note() }
