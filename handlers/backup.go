package handlers

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/backup"
)

// Backup gives the root admin token every namespace, and any other admin its own.
func (s *server) Backup(c echo.Context) error {
	only := confinedTo(c)
	release, err := s.backups.Admit(only)
	if err != nil {
		return err
	}
	defer release()
	from, to := store.FirstKey, store.EndKey
	if only != "" {
		from, to = store.NamespaceRange(only)
	}
	snapshot, err := s.Namespaces.Snapshot(c.Request().Context())
	if err != nil {
		return err
	}
	defer snapshot.Close()
	header := c.Response().Header()
	header.Set(echo.HeaderContentType, echo.MIMEOctetStream)
	header.Set(echo.HeaderContentDisposition, `attachment; filename="halfway.backup"`)
	header.Set(echo.HeaderCacheControl, "no-store")
	if _, err = backup.Write(steadyWriter{c.Response()}, snapshot, from, to); err == nil {
		return nil
	}
	if c.Response().Committed {
		s.Log.Warn("a backup broke off", "error", err)
		panic(http.ErrAbortHandler) // the one way to keep a download that broke off from looking whole
	}
	header.Del(echo.HeaderContentType)
	header.Del(echo.HeaderContentDisposition)
	return err
}

// steadyWriter lets a download take any time, as long as it moves.
type steadyWriter struct{ response *echo.Response }

func (w steadyWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.response.Writer).SetWriteDeadline(time.Now().Add(writeTimeout))
	return w.response.Write(data)
}
