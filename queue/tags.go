package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/store/record"
)

const maxTags = 128

// Tags selects messages by their tag. An empty list takes every message.
type Tags []string

// Takes reports whether a message with this tag is selected.
func (t Tags) Takes(tag string) bool { return len(t) == 0 || slices.Contains(t, tag) }

// ParseTag reads one tag, or what RocketMQ's users write in its place: "*" for
// every message, and "a || b" for either tag.
func ParseTag(field, text string) (Tags, error) {
	if err := checkTagCount(field, strings.Count(text, "||")+1); err != nil {
		return nil, err
	}
	tags := Tags{text}
	if strings.Contains(text, "||") || strings.TrimSpace(text) == "*" {
		tags = nil
		for tag := range strings.SplitSeq(text, "||") {
			tags = append(tags, strings.TrimSpace(tag))
		}
	}
	if tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == "" }); len(tags) == 0 {
		return nil, api.Invalidf(field, `names no tag: give one, or "*" to take every message`)
	}
	if slices.Contains(tags, "*") {
		return nil, nil
	}
	return tags, nil
}

// parseTags takes what any one of the texts takes.
func parseTags(texts []string) (tags Tags, err error) {
	if err := checkTagCount("tags", len(texts)); err != nil {
		return nil, err
	}
	everything := false
	for i, text := range texts {
		field := fmt.Sprintf("tags[%d]", i)
		more, err := ParseTag(field, text)
		for _, tag := range more {
			err = cmp.Or(err, api.CheckSize(field, len(tag), api.MaxTagBytes))
		}
		if err != nil {
			return nil, err
		}
		everything, tags = everything || len(more) == 0, append(tags, more...)
	}
	if everything {
		return nil, nil
	}
	return tags, checkTagCount("tags", len(tags))
}

func checkTagCount(field string, count int) error {
	if count > maxTags {
		return api.Invalidf(field, "has %d tags: the limit is %d", count, maxTags)
	}
	return nil
}

func (t Tags) appendTo(value record.Value) record.Value {
	value = value.Count(len(t))
	for _, tag := range t {
		value = value.Text(tag)
	}
	return value
}

func readTags(fields *record.Fields) (tags Tags) {
	for range fields.Count(maxTags) {
		tags = append(tags, fields.Text())
	}
	return tags
}
