package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v4"

	"github.com/halfway/halfway/api"
	"github.com/halfway/halfway/client"
	"github.com/halfway/halfway/internal/strictjson"
)

const groupsField = "groups"

// File is a file of settings that has been read, with its variables filled in.
type File struct {
	name      string
	getenv    func(string) string
	resources []*resource
}

// resource is one producer, topic or group of the file.
type resource struct {
	kind
	title, route string
	key, node    *yaml.Node
	settings     fields
}

// kind is what differs between producers, topics and groups.
type kind struct {
	// parse holds settings to the API's fields and types, and spells their names as the API does.
	parse func(body []byte) (fields, error)
	// pick is settingsOf for an answer.
	pick func(answer fields) (fields, error)
	// secret is the path of the signing secret, if there is one.
	secret string
}

func kindOf[Settings any](secret string) kind {
	return kind{
		secret: secret,
		pick:   func(answer fields) (fields, error) { return settingsOf[Settings](answer) },
		parse: func(body []byte) (fields, error) {
			var settings Settings
			if err := strictjson.Decode(body, &settings); err != nil {
				return nil, err
			}
			return convert[fields](settings)
		},
	}
}

// topicSettings leaves maxBytes, which may have a unit, for the gateway to read.
type topicSettings struct {
	api.TopicSettings
	MaxBytes any `json:"maxBytes,omitempty"`
}

var (
	producerKind = kindOf[api.ProducerSettings]("secret")
	topicKind    = kindOf[topicSettings]("")
	groupKind    = kindOf[api.GroupSettings]("push.secret")
)

// Read parses a file. Its errors name the line.
func Read(name string, content []byte, getenv func(string) string) (*File, error) {
	f := &File{name: name, getenv: getenv}
	if err := f.checkEncoding(content); err != nil {
		return nil, err
	}
	var document, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty: 'gateway export' prints what it may hold", name)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := decoder.Decode(&another); err == nil {
		return nil, f.fault(&another, errors.New("a second document begins: join the two, or apply them as two files"))
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, f.each(document.Content[0], func(section, resources *yaml.Node) error {
		switch section.Value {
		case "producers":
			return f.each(resources, func(key, node *yaml.Node) error {
				return f.add(&resource{kind: producerKind, title: "producer " + key.Value, route: "/producers/" + key.Value, key: key, node: node})
			})
		case "topics":
			return f.each(resources, f.addTopic)
		}
		return f.fault(section, fmt.Errorf("%.40q is not a section: give producers, and topics with their groups", section.Value))
	})
}

// checkEncoding finds the line of a byte that is not UTF-8, which the YAML parser's error leaves out.
func (f *File) checkEncoding(content []byte) error {
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return nil // UTF-16, which the parser reads
	}
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) {
			return f.fault(&yaml.Node{Line: i + 1}, errors.New("this is not UTF-8: save the file in that encoding"))
		}
	}
	return nil
}

func (f *File) addTopic(topic, node *yaml.Node) error {
	own, groups := &yaml.Node{Kind: yaml.MappingNode}, new(yaml.Node)
	if err := f.each(node, func(key, value *yaml.Node) error {
		if key.Value == groupsField {
			groups = value
		} else {
			own.Content = append(own.Content, key, value)
		}
		return nil
	}); err != nil {
		return err
	}
	route := "/topics/" + topic.Value
	if err := f.add(&resource{kind: topicKind, title: "topic " + topic.Value, route: route, key: topic, node: own}); err != nil {
		return err
	}
	return f.each(groups, func(key, node *yaml.Node) error {
		return f.add(&resource{kind: groupKind, title: "group " + topic.Value + "/" + key.Value, route: route + "/groups/" + key.Value, key: key, node: node})
	})
}

// each visits the names and values of a mapping, which may be empty.
func (f *File) each(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if mapping = cmp.Or(mapping.Alias, mapping); mapping.Kind != yaml.MappingNode && mapping.ShortTag() != "!!null" {
		return f.fault(mapping, errors.New(`expected lines of "name: value" here`))
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if earlier, repeated := lines[key.Value]; repeated {
			return f.fault(key, fmt.Errorf("%.128q is already on line %d: keep one", key.Value, earlier))
		}
		lines[key.Value] = key.Line
		if err := visit(key, mapping.Content[i+1]); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) add(r *resource) error {
	if err := f.each(r.node, func(_, _ *yaml.Node) error { return nil }); err != nil {
		return err
	}
	f.resources = append(f.resources, r)
	return f.faultIn(r, cmp.Or(api.CheckName("its name", r.key.Value), f.parse(r)))
}

func (f *File) parse(r *resource) error {
	typed := fields{}
	if err := r.node.Decode(&typed); err != nil {
		return err
	}
	body, err := json.Marshal(typed)
	if err != nil {
		return err
	}
	if r.settings, err = r.parse(body); err != nil {
		return err
	}
	return rewrite(r.settings, f.expand)
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(\w*)\}?`)

// expand fills in each ${NAME}. It works on parsed values, so a variable can hold any character.
func (f *File) expand(t text) (expanded string, err error) {
	filled := false
	expanded = variable.ReplaceAllStringFunc(t.value, func(match string) string {
		if match == "$${" {
			return "${"
		}
		value := f.getenv(strings.Trim(match, "${}"))
		if filled = true; !strings.HasSuffix(match, "}") {
			err = api.Invalidf(t.path, "has a ${ that is not a variable such as ${NAME}: write $${ for those characters themselves")
		} else if value == "" {
			err = api.Invalidf(t.path, "needs the variable %s, which is not set or is empty", match)
		}
		return value
	})
	if t.secret && !filled && t.value != api.HiddenValue {
		err = api.Invalidf(t.path, "is a credential, which does not belong in a file: write ${NAME}, and set that variable")
	}
	return expanded, err
}

func (f *File) fault(at *yaml.Node, err error) error {
	return fmt.Errorf("%s, line %d: %w", f.name, at.Line, err)
}

// faultIn gives an error the line of the field that it names, or else that of the resource.
func (f *File) faultIn(r *resource, err error) error {
	if err == nil || errors.Is(err, client.ErrUnavailable) {
		return err
	}
	at := r.key
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		if problem.Status == http.StatusUnauthorized || problem.Status == http.StatusForbidden {
			return err // no line is to blame
		}
		node := r.node
		for name := range strings.FieldsFuncSeq(problem.Field, func(r rune) bool { return r == '.' || r == '[' }) {
			_ = f.each(node, func(key, value *yaml.Node) error { // a list or a scalar ends the way down
				if strings.EqualFold(key.Value, name) {
					at, node = key, value
				}
				return nil
			})
		}
		err = errors.New(problem.Detail)
	}
	return f.fault(at, fmt.Errorf("%s: %w", r.title, err))
}
