package queue

import (
	"slices"

	"github.com/halfway/halfway/api"
)

// Limits bound what a namespace may create and hold. What it has already is never refused.
type Limits struct {
	Topics, Groups int
	// Line is how many messages of one ordering key a group holds in memory.
	Line int
	// Wakes is how many times a second topics tell their readers of new messages, before they take turns at it.
	Wakes int
}

// CheckRoom refuses names that would make too many topics.
func (q *Queue) CheckRoom(names ...string) error {
	count := len(q.topics) + len(q.reserved)
	for i, name := range names {
		if q.topics[name] != nil || q.reserved[name] > 0 || slices.Contains(names[:i], name) {
			continue
		}
		if count++; count > q.Limits.Topics {
			return api.Invalidf("topic", "%q would pass the limit of %d topics in a namespace: "+
				"delete some, or use one topic and tell its messages apart by key or tag", name, q.Limits.Topics)
		}
	}
	return nil
}

// Reserve counts a topic that an undecided half names, if it does not exist yet.
// Its commit cannot be refused, so the limit has to allow for it from now on.
func (q *Queue) Reserve(name string) {
	if q.topics[name] == nil {
		q.reserved[name]++
	}
}

// Unreserve undoes Reserve, once the half is decided.
func (q *Queue) Unreserve(name string) {
	if q.reserved[name] > 1 {
		q.reserved[name]--
	} else {
		delete(q.reserved, name)
	}
}

func (q *Queue) checkRoomForGroup(address Address) error {
	if len(q.groups) >= q.Limits.Groups {
		return api.Invalidf("group", "%q would pass the limit of %d groups in a namespace: "+
			"delete some, or follow the topic with a tail, which needs no group", address.Group, q.Limits.Groups)
	}
	return q.CheckRoom(address.Topic)
}
