package store

import "strings"

// DefaultNamespace always exists. Its keys are stored as they are, and all sort
// before the others'.
const DefaultNamespace = "default"

// Any other namespace's keys are stored as ~name/key.
const (
	namespaceMark = "~"
	namespaceEnd  = "/"
)

// NamespaceRange returns the stored keys that are a namespace's: from <= key < to.
func NamespaceRange(name string) (from, to string) {
	if name == DefaultNamespace {
		return FirstKey, namespaceMark
	}
	return namespacePrefix(name), PrefixEnd(namespacePrefix(name))
}

func namespacePrefix(name string) string {
	if name == DefaultNamespace {
		return ""
	}
	return namespaceMark + name + namespaceEnd
}

// SplitKey takes a stored key apart: its namespace, and the key as that namespace sees it.
func SplitKey(stored string) (namespace, key string) {
	if rest, marked := strings.CutPrefix(stored, namespaceMark); marked {
		namespace, key, _ = strings.Cut(rest, namespaceEnd)
		return namespace, key
	}
	return DefaultNamespace, stored
}

// InNamespace turns a namespace's write into the one that is stored.
func InNamespace(name string, write Write) Write {
	return Write{Key: namespacePrefix(name) + write.Key, Value: write.Value}
}

// Namespaces lists the default namespace, and those that hold any record.
func Namespaces(whole Reader) ([]string, error) {
	names := []string{DefaultNamespace}
	for from := namespaceMark; ; {
		first, err := whole.Scan(from, PrefixEnd(namespaceMark), 1)
		if len(first) == 0 {
			return names, err
		}
		name, _ := SplitKey(first[0].Key)
		names, from = append(names, name), max(PrefixEnd(namespacePrefix(name)), first[0].Key+"\x00")
	}
}

// Namespace is one namespace's part of a store. Its keys must sort before "~".
// Closing it leaves the whole open.
func Namespace(whole Store, name string) Store {
	_, end := NamespaceRange(name)
	return &namespace{namespaceReader{whole, namespacePrefix(name), end}, whole}
}

type namespaceReader struct {
	whole  Reader
	prefix string
	end    string
}

func (n namespaceReader) Get(keys ...string) ([][]byte, error) {
	if n.prefix == "" {
		return n.whole.Get(keys...)
	}
	stored := make([]string, len(keys))
	for i, key := range keys {
		stored[i] = n.prefix + key
	}
	return n.whole.Get(stored...)
}

func (n namespaceReader) Scan(from, to string, limit int) ([]Pair, error) {
	return n.strip(n.whole.Scan(n.prefix+from, min(n.prefix+to, n.end), limit))
}

func (n namespaceReader) strip(pairs []Pair, err error) ([]Pair, error) {
	for i := range pairs {
		pairs[i].Key = pairs[i].Key[len(n.prefix):]
	}
	return pairs, err
}

type namespace struct {
	namespaceReader
	store Store
}

func (n *namespace) Apply(writes []Write) error {
	if n.prefix == "" {
		return n.store.Apply(writes)
	}
	stored := make([]Write, len(writes))
	for i, write := range writes {
		stored[i] = Write{Key: n.prefix + write.Key, Value: write.Value}
	}
	return n.store.Apply(stored)
}

func (n *namespace) Confirm() error {
	if shared, ok := n.store.(Shared); ok {
		return shared.Confirm()
	}
	return nil
}

func (n *namespace) Snapshot() (Snapshot, error) {
	whole, err := n.store.Snapshot()
	if err != nil {
		return nil, err
	}
	return namespaceSnapshot{namespaceReader{whole, n.prefix, n.end}, whole}, nil
}

func (n *namespace) MaxWrites() int { return n.store.MaxWrites() }
func (n *namespace) Close() error   { return nil }

type namespaceSnapshot struct {
	namespaceReader
	snapshot Snapshot
}

func (n namespaceSnapshot) ScanBytes(from, to string, limit, maxBytes int) ([]Pair, error) {
	return n.strip(n.snapshot.ScanBytes(n.prefix+from, min(n.prefix+to, n.end), limit, maxBytes))
}

func (n namespaceSnapshot) Close() { n.snapshot.Close() }
