package access

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/halfway/halfway/api"
)

const (
	maxScopes    = 128
	maxNameRunes = 128
)

// CheckGrant validates what a user asked a new token to be allowed.
func CheckGrant(grant api.Grant) error {
	if length := utf8.RuneCountInString(grant.Name); strings.TrimSpace(grant.Name) == "" || length > maxNameRunes {
		return api.Invalidf("name", "is missing, blank or too long: say what the token is for, in up to %d characters", maxNameRunes)
	}
	if grant.RequestID != "" {
		if err := api.CheckTxID("requestId", grant.RequestID); err != nil {
			return err
		}
	}
	if grant.Producer != "" {
		if err := api.CheckName("producer", grant.Producer); err != nil {
			return err
		}
	} else if len(grant.Publish) > 0 {
		return api.Invalidf("producer", `is missing: a token that publishes names the producer whose transactions it sees and decides, which may be "default"`)
	}
	if err := checkScopes("publish", grant.Publish, 1, `a topic, such as "orders" or "orders*"`); err != nil {
		return err
	}
	return checkScopes("consume", grant.Consume, 2, `a topic or a topic and a group, such as "orders", "orders/inventory" or "orders/*"`)
}

func checkScopes(field string, scopes []string, mostParts int, wanted string) error {
	if len(scopes) > maxScopes {
		return api.Invalidf(field, "has %d entries: keep it within %d, using *", len(scopes), maxScopes)
	}
	for i, scope := range scopes {
		for part := range strings.SplitSeq(strings.ReplaceAll(scope, "*", "x"), "/") {
			if strings.Count(scope, "/") >= mostParts || api.CheckName(field, part) != nil {
				return api.Invalidf(fmt.Sprintf("%s[%d]", field, i), "is %.40q: give %s", scope, wanted)
			}
		}
	}
	return nil
}
