package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/internal/fencedb"
	"github.com/halfway/halfway/store"
)

// nextFence finds where another entry begins in one value, as in HALFWAY_FENCE. A URL may have commas of its own.
var nextFence = regexp.MustCompile(`[\s,;]+([\w./-]+=[\w+:]+://)`)

// parseFences returns the databases by namespace and producer. Its errors never quote a value, which has a password.
func parseFences(values []string) (map[string]map[string]fencedb.Database, error) {
	fences, tables := map[string]map[string]fencedb.Database{}, map[string]string{}
	for _, value := range values {
		for entry := range strings.SplitSeq(nextFence.ReplaceAllString(strings.TrimSpace(value), "\x00$1"), "\x00") {
			name, url, _ := strings.Cut(entry, "=")
			namespace, producer, named := strings.Cut(name, "/")
			if !named {
				namespace, producer = store.DefaultNamespace, name
			}
			if api.CheckName("", namespace) != nil || api.CheckName("", producer) != nil || url == "" {
				return nil, errors.New("--fence is not PRODUCER=URL or NAMESPACE/PRODUCER=URL, as in orders=postgres://user:password@host/database")
			}
			database, err := fencedb.Parse(url)
			if err != nil {
				return nil, fmt.Errorf("--fence %s: %w", name, err)
			}
			if _, twice := fences[namespace][producer]; twice {
				return nil, fmt.Errorf("--fence %s is given twice: a producer has one database", name)
			}
			if other := tables[database.String()]; other != "" && !strings.Contains(database.String(), ":///") {
				return nil, fmt.Errorf("--fence %s and %s have the same table: end one URL in ?table_prefix=NAME, and have that producer write to NAME_fence", other, name)
			}
			if fences[namespace] == nil {
				fences[namespace] = map[string]fencedb.Database{}
			}
			fences[namespace][producer], tables[database.String()] = database, name
		}
	}
	return fences, nil
}
