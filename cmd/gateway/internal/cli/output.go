package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"github.com/schollz/progressbar/v3"

	"github.com/halfway/halfway/api"
)

// Output chooses between people and scripts.
type Output struct {
	JSON bool `env:"-" help:"Print JSON, one object a line."`
}

// print writes value as a line of JSON, or else the table that draw makes.
func (o Output) print(value any, draw func(*table)) error {
	if o.JSON {
		return printJSON(value)
	}
	out := newTable()
	draw(out)
	return out.flush()
}

func printJSON(value any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := line.String()
	if shown := safe(text[:len(text)-1]); shown != text[:len(text)-1] { // or else a large body is not copied again
		text = shown + "\n"
	}
	_, err := os.Stdout.WriteString(text)
	return err
}

// table aligns rows until an empty one. A wide character counts as one column, so users' text goes last.
type table struct {
	columns *tabwriter.Writer
	aligned bytes.Buffer
}

func newTable() *table {
	t := new(table)
	t.columns = tabwriter.NewWriter(&t.aligned, 0, 0, 2, ' ', 0)
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = safe(cell)
	}
	fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
}

// flush prints the rows so far, without the padding before an empty last cell.
func (t *table) flush() error {
	defer t.aligned.Reset()
	_ = t.columns.Flush() // a buffer takes all
	_, err := os.Stdout.Write(padding.ReplaceAll(t.aligned.Bytes(), nil))
	return err
}

var padding = regexp.MustCompile(`(?m)  +$`)

// field is a row that is left out when it has no value.
func (t *table) field(name, value string) {
	if value != "" {
		t.row(name, value)
	}
}

// note tells the person, and stays out of a pipe.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "gateway:", safe(fmt.Sprintf(format, args...)))
}

// safe escapes whatever could steer a terminal, break a line or reorder it. The
// escapes are JSON's, so compact JSON keeps its meaning.
func safe(text string) string {
	const zeroWidthNonJoiner, zeroWidthJoiner = '\u200c', '\u200d' // part of Persian words and of emoji
	var shown strings.Builder
	copied := 0
	for i, r := range text {
		if ' ' <= r && r <= '~' || r != utf8.RuneError && unicode.IsGraphic(r) || r == zeroWidthNonJoiner || r == zeroWidthJoiner {
			continue
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		shown.WriteString(text[copied:i])
		switch copied = i + size; r {
		case utf8.RuneError: // also in place of a byte that is not UTF-8
			shown.WriteRune(r)
		case '\n':
			shown.WriteString(`\n`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&shown, `\u%04x`, unit)
			}
		}
	}
	return shown.String() + text[copied:]
}

// oneLine words an error for a person: a problem's detail, without its code.
func oneLine(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		detail := problem.Detail
		if problem.Code == api.CodeUnauthorized {
			detail = "the gateway needs a valid token: give one with --token or HALFWAY_TOKEN"
		}
		text = strings.Replace(text, problem.Error(), detail, 1)
	}
	return errors.New(safe(text))
}

func showTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339)
}

func showBody(body json.RawMessage, binary []byte) string {
	if binary != nil {
		return "base64:" + base64.StdEncoding.EncodeToString(binary)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, body) // leaves nothing for a body that retention has removed
	return compact.String()
}

// labelled joins the values that are set, each after its label.
func labelled(labelsAndValues ...string) string {
	var parts []string
	for i := 0; i < len(labelsAndValues); i += 2 {
		if value := labelsAndValues[i+1]; value != "" {
			parts = append(parts, labelsAndValues[i]+value)
		}
	}
	return strings.Join(parts, ", ")
}

// nonZero shows a count, or nothing for zero.
func nonZero[N int | int64](count N) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprint(count)
}

// progress draws on a terminal, and nowhere else. A total of -1 is unknown.
func progress(doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(doing), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(), progressbar.OptionSetVisibility(isatty.IsTerminal(os.Stderr.Fd())))...)
}

// exitStatus is an error with an exit code of its own.
type exitStatus struct {
	error
	code int
}

func (e exitStatus) ExitCode() int { return e.code }
