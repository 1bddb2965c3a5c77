package kubernetes

import (
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/shape"
)

// objects gives those that the spec itself holds, in the order in which they are written to the cluster.
func (s *spec) objects() ([]object, error) {
	switch {
	case s.Kind != "":
		return s.singleObject()
	case s.Content != nil:
		return parse(*s.Content)
	}
	value, err := decodeData(s.Manifest)
	if err != nil {
		return nil, err
	}
	return gather([]any{value})
}

func (s *spec) singleObject() ([]object, error) {
	value, err := decodeData(s.Fields)
	if err != nil {
		return nil, err
	}
	fields, _ := value.(map[string]any)
	o := object(fields)
	if o.ref() != (ref{}) {
		return nil, errors.New("`fields` may not say which object is meant; give a whole manifest as `manifest`")
	}
	r := s.single()
	o = o.with(r.APIVersion, "apiVersion").with(r.Kind, "kind").with(r.Name, "metadata", "name")
	return gather([]any{map[string]any(o)})
}

// decodeData reads a field of the format "data", which may be missing.
func decodeData(raw jsontext.Value) (value any, err error) {
	if raw == nil {
		return nil, nil
	}
	err = kubejson.Unmarshal(raw, &value)
	return typeWords(value), err
}

// typeWords gives an unquoted word, such as yes or 0644, the meaning that it has for kubectl.
func typeWords(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = typeWords(v[i])
		}
	case map[string]any:
		word, isWord := v[shape.PlainKey].(string)
		if isWord && len(v) == 1 {
			var typed []any
			if err := kubeyaml.Unmarshal([]byte("- "+word), &typed); err != nil || len(typed) != 1 {
				return word
			}
			return typed[0]
		}
		for key := range v {
			v[key] = typeWords(v[key])
		}
	}
	return value
}

// parse reads manifests with kubectl's own reader, whose YAML is version 1.1.
func parse(text string) ([]object, error) {
	const lookAhead = 4096
	decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), lookAhead)
	var documents []any
	for {
		var raw jsontext.Value
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return gather(documents)
		}
		var document any
		if err == nil && len(raw) > 0 {
			err = kubejson.Unmarshal(raw, &document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d is neither YAML nor JSON%s", len(documents)+1, whereIn(err))
		}
		documents = append(documents, document)
	}
}

// whereIn keeps only the line of a reader's error. The rest may quote a Secret.
func whereIn(err error) string {
	_, rest, _ := strings.Cut(err.Error(), "yaml: line ")
	var line int
	if _, err := fmt.Sscanf(rest, "%d:", &line); err != nil {
		return ""
	}
	return fmt.Sprintf(", at its line %d", line)
}

// gather checks some documents, opens the lists among them, and sorts the objects.
func gather(documents []any) ([]object, error) {
	var all []object
	for len(documents) > 0 {
		document := documents[0]
		documents = documents[1:]
		mapping, _ := document.(map[string]any)
		items, isList := document.([]any)
		if strings.HasSuffix(object(mapping).text("kind"), "List") {
			items, isList = mapping["items"].([]any)
		}
		if isList || document == nil {
			documents = slices.Concat(items, documents)
			continue
		}
		o, err := prepare(mapping)
		if err != nil {
			return nil, fmt.Errorf("manifest %d: %w", len(all)+1, err)
		}
		all = append(all, o)
	}
	slices.SortStableFunc(all, func(a, b object) int { return cmp.Compare(rank(a.ref()), rank(b.ref())) })
	return all, nil
}

// rank puts first what other objects need, and last what would stand in their way until its server runs.
func rank(r ref) int {
	switch r.groupKind() {
	case namespaceKind, definitionKind:
		return 0
	case "ServiceAccount", secretKind, "ConfigMap", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io",
		"Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io":
		return 1
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		return 3
	}
	return 2
}

// prepare makes of a manifest what is sent to the server.
func prepare(o object) (object, error) {
	r := o.ref()
	isPathPart := func(name string) bool { return name != "." && name != ".." && !strings.ContainsAny(name, "/%") }
	switch {
	case r.APIVersion == "" || r.Kind == "" || r.Name == "":
		return nil, errors.New("it needs `apiVersion`, `kind` and `metadata.name`, each as text")
	case o.at("metadata", "namespace") != nil && o.at("metadata", "namespace") != r.Namespace:
		return nil, errors.New("`metadata.namespace` must be text; put it in quotes")
	case !isPathPart(r.Name) || !isPathPart(r.Namespace):
		return nil, fmt.Errorf("%s cannot be the name of an object", r)
	case r.groupKind() == secretKind:
		return encodeSecret(o.declarable())
	}
	return o.declarable(), nil
}

// encodeSecret moves stringData into data, or the server would never remove a key that is no longer declared.
// It also finds the faults of which the server's message would quote the value.
func encodeSecret(o object) (object, error) {
	for _, field := range []string{"data", "stringData"} {
		values := o.mapping(field)
		if values == nil && o[field] != nil {
			return nil, fmt.Errorf("%s: `%s` must be a mapping", o.ref(), field)
		}
		for _, key := range lists.SortedKeys(values) {
			text, isText := values[key].(string)
			if !isText && values[key] != nil {
				return nil, fmt.Errorf("%s: %s.%s must be text; put it in quotes", o.ref(), field, key)
			}
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			}
			if _, err := base64.StdEncoding.DecodeString(text); err != nil {
				return nil, fmt.Errorf("%s: data.%s is not base64; plain text goes in stringData", o.ref(), key)
			}
			o = o.with(text, "data", key)
		}
	}
	return o.with(nil, "stringData"), nil
}
