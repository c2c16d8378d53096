package broker_test

import (
	"bytes"
	"slices"

	"github.com/halfway/halfway/store"
	"github.com/halfway/halfway/store/record"
)

type verdict int

const (
	matches verdict = iota
	doesNotMatch
	cannotBeJudged
)

// The values of a body's field n, and the filters on it.
var (
	bodyValues = []string{`1`, `1`, `2`, `null`, `"1"`}
	filters    = map[string]map[string]verdict{
		"":                      {},
		"body.n == 1":           {`2`: doesNotMatch, `null`: doesNotMatch, `"1"`: cannotBeJudged},
		"double(body.n) > 1":    {`1`: doesNotMatch, `null`: doesNotMatch, `"1"`: doesNotMatch},
		"double(body.n) == 1.0": {`2`: doesNotMatch, `null`: doesNotMatch},
	}
	filterChoices = []string{"", "", "body.n == 1", "body.n == 1", "double(body.n) > 1", "double(body.n) == 1.0"}
)

func judge(filter string, m *message) verdict {
	_, value, _ := bytes.Cut(m.Body, []byte(`"n": `))
	return filters[filter][string(bytes.TrimSuffix(value, []byte("}")))]
}

// followCursors reads from the disk how far each group has come, which is the
// broker's choice. What a filter could not judge on the way is now a dead letter.
func (w *world) followCursors() {
	groups := w.groups()
	if !slices.ContainsFunc(groups, func(g *group) bool { return g.filter != "" }) {
		return
	}
	err := record.Each(w.disk, record.Group, func(pair store.Pair) error {
		fields := record.Read(pair.Value)
		topicID, name := fields.Uint(), fields.Text()
		stored, err := w.disk.Get(record.Key(record.Topic, topicID), record.Key(record.Progress, record.LastNumber(pair.Key)))
		if err != nil {
			return err
		}
		topic, progress := record.Read(stored[0]), record.Read(stored[1])
		w.topics[topic.Text()].groups[name].cursor = progress.Int()
		return nil
	})
	w.expect(err == nil, "the groups cannot be read: %v", err)
	for _, g := range groups {
		for offset, d := range g.owed {
			if d.unjudgeable && offset < g.cursor {
				w.seen["unjudged dead letter"]++
				delete(g.owed, offset)
				g.dead[offset], g.unjudged[offset] = true, g.unjudged[offset] || !g.dead[offset]
			}
		}
	}
}
