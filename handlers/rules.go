package handlers

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/halfway/halfway/internal/access"
)

// These three stand alone in an operation's x-access, and the guard knows them.
const (
	rulePublic  = "public"
	ruleMonitor = "monitor"
	ruleRoot    = "root"
)

// rules are the words of x-access. An admin passes all but monitor and root.
var rules = map[string]struct {
	needs  string
	admits func(*call) bool
}{
	rulePublic:  {},
	ruleMonitor: {needs: "admin or viewer, in the default namespace"},
	ruleRoot:    {needs: "the root admin token"},
	"admin":     {admits: func(c *call) bool { return c.rights.Admin() }},
	"any":       {admits: func(*call) bool { return true }},
	"viewer":    {"viewer", func(c *call) bool { return c.rights.Viewer() }},
	// The handler goes on to judge the topics, and to hide other producers' transactions.
	"producer": {"a producer", func(c *call) bool { return c.rights.Producer() != "" }},
	"named-producer": {"this producer", func(c *call) bool {
		return c.rights.Producer() != "" && c.rights.Producer() == c.pathName("name")
	}},
	// The handler goes on to judge the stream.
	"consumer": {"an entry in consume", func(c *call) bool { return c.rights.Consumer() }},
	"tail":     {"this topic in consume", func(c *call) bool { return c.rights.Tails(c.pathName("topic")) }},
	"group":    {"this topic/group in consume", func(c *call) bool { return c.rights.Joins(c.pathName("topic"), c.pathName("group")) }},
}

// pathName decodes a parameter as the generated code will, so that the name
// which is judged is the name which is used.
func (c *call) pathName(parameter string) string {
	name := c.Param(parameter)
	if c.Request().URL.RawPath != "" {
		name, _ = url.PathUnescape(name) // the generated code refuses a malformed one
	}
	return name
}

// readAccess refuses an operation whose rule is missing or unknown, so that no
// route is open by oversight.
func (o *operation) readAccess() error {
	if len(o.Access) == 0 {
		return fmt.Errorf("operation %s has no x-access in the spec", o.ID)
	}
	var needs []string
	if o.Access[0] != ruleRoot && o.Access[0] != ruleMonitor {
		needs = []string{"admin"}
	}
	for _, word := range o.Access {
		rule, known := rules[word]
		if !known || rule.admits == nil && len(o.Access) > 1 {
			return fmt.Errorf("operation %s has %q in its x-access, which is unknown or must stand alone", o.ID, word)
		}
		if rule.needs != "" {
			needs = append(needs, rule.needs)
		}
	}
	o.refusal = access.Forbiddenf("use this route: it needs %s", strings.Join(needs, " or "))
	o.takesTicket = slices.ContainsFunc(o.Parameters, func(p parameter) bool { return p.Name == "ticket" })
	return nil
}

func (o *operation) admits(c *call) bool {
	return c.rights.Admin() || slices.ContainsFunc(o.Access, func(word string) bool { return rules[word].admits(c) })
}
