package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/schollz/progressbar/v3"

	"github.com/halfway/halfway/cmd/gateway/internal/restore"
	"github.com/halfway/halfway/cmd/gateway/internal/serve"
	"github.com/halfway/halfway/store/backup"
)

// Backup saves a snapshot of a running gateway.
type Backup struct {
	Remote
	Out string `required:"" env:"-" placeholder:"FILE" help:"The file to write. One that exists is replaced only by a sound backup."`
}

func (c *Backup) Run(ctx context.Context) (err error) {
	if c.Token != "" {
		if c.Token, err = serve.CleanToken(c.Token); err != nil {
			return err
		}
	}
	err = errors.New("--url is empty: give the gateway's")
	var summary backup.Summary
	for i := 0; i < len(c.URL) && err != nil; i++ {
		bar := progress("backing up", -1, progressbar.OptionShowBytes(true))
		summary, err = restore.Download(ctx, strings.TrimSpace(c.URL[i]), c.Token, c.Out, bar)
		_ = bar.Finish()
	}
	return conclude(explain(err), "saved %d records to %s", summary.Records, c.Out)
}

// Restore loads a backup into an empty store.
type Restore struct {
	File     string `arg:"" help:"The backup, or - for standard input."`
	Data     string `placeholder:"DIR" help:"Restore into this directory, which is empty or new."`
	Postgres string `placeholder:"URL" help:"Restore into this empty database."`
}

func (c *Restore) Validate(parsed *kong.Context) error {
	if givenAsFlag(parsed, "data") && givenAsFlag(parsed, "postgres") || c.Data+c.Postgres == "" {
		return errors.New("give either --data or --postgres")
	}
	return serve.CheckPostgres(c.Postgres)
}

func (c *Restore) Run(ctx context.Context, parsed *kong.Context) error {
	summary, err := withBackup(ctx, c.File, "restoring", func(file io.Reader) (backup.Summary, error) {
		if givenAsFlag(parsed, "data") || c.Postgres == "" {
			return restore.ToDirectory(ctx, c.Data, file)
		}
		return restore.ToPostgres(ctx, c.Postgres, file)
	})
	return conclude(err, "restored %d records%s, with a new epoch", summary.Records, takenAt(summary))
}

// Verify checks a backup, or a stopped gateway's directory.
type Verify struct {
	File string `arg:"" optional:"" help:"A backup, or - for standard input."`
	Data string `placeholder:"DIR" help:"The directory of a stopped gateway."`
}

func (c *Verify) Validate(parsed *kong.Context) error {
	if c.File != "" && givenAsFlag(parsed, "data") || c.File+c.Data == "" {
		return errors.New("give either a backup's FILE or --data")
	}
	return nil
}

func (c *Verify) Run(ctx context.Context) error {
	if c.File != "" {
		summary, err := withBackup(ctx, c.File, "verifying", backup.Verify)
		return conclude(err, "the backup is sound: %d records%s", summary.Records, takenAt(summary))
	}
	bar := progress("verifying", -1, progressbar.OptionShowCount())
	held, err := restore.VerifyDirectory(ctx, c.Data, func() { _ = bar.Add(1) })
	_ = bar.Finish()
	return conclude(err, "%s is sound: namespaces %d, topics %d, messages %d, transactions %d, undecided %d, dead letters %d",
		c.Data, held.Namespaces, held.Topics, held.Messages, held.Transactions, held.Undecided, held.DeadLetters)
}

func takenAt(summary backup.Summary) string {
	if summary.TakenAt.IsZero() {
		return ""
	}
	return " as of " + summary.TakenAt.Format(time.RFC3339)
}

// givenAsFlag is false for a value that came from a variable. That may have been set for serving, so a flag overrides it.
func givenAsFlag(parsed *kong.Context, flag string) bool {
	return slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == flag })
}

// withBackup opens a backup for read, and shows the progress. Reading fails once ctx is done.
func withBackup(ctx context.Context, path, doing string, read func(io.Reader) (backup.Summary, error)) (summary backup.Summary, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return summary, err
		}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return summary, err
	}
	if info.IsDir() {
		return summary, fmt.Errorf("%s is a directory: give a backup's file here, and a directory with --data", path)
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	bar := progress(doing, knownSize(info), progressbar.OptionShowBytes(true))
	defer func() { _ = bar.Finish() }()
	if summary, err = read(io.TeeReader(file, bar)); err != nil {
		return summary, cmp.Or(context.Cause(ctx), err)
	}
	return summary, nil
}

// knownSize is -1 for a pipe, whose size on macOS and BSD is only what waits in
// it. The progress bar would fail the read that went past that.
func knownSize(file fs.FileInfo) int64 {
	if !file.Mode().IsRegular() {
		return -1
	}
	return cmp.Or(file.Size(), -1)
}

// conclude prints a command's last line, unless it has failed.
func conclude(err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Printf(format+"\n", args...)
	}
	return err
}
