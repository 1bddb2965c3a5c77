package kubernetes

import (
	"bytes"

	"gopkg.in/yaml.v3"

	"github.com/trueup-dev/trueup/modules"
)

// differences gives one change, with a diff of the YAML, if two states of an object differ. live may be nil.
// The values of a Secret are not in that diff: each has a private change of its own.
func differences(live, result object, isPrivate bool) []modules.Change {
	r := result.ref()
	var changes []modules.Change
	from := shown(live)
	to := shown(result)
	if from == nil || !bytes.Equal(from.Bytes, to.Bytes) {
		change := modules.ContentChange(r.String(), from, to)
		change.Private = isPrivate
		changes = append(changes, change)
	}
	for _, change := range modules.DiffFields(r.String()+" data.", secretValues(live), secretValues(result)) {
		change.Private = true
		changes = append(changes, change)
	}
	return changes
}

func shown(o object) *modules.Body {
	if o == nil {
		return nil
	}
	if o.ref().groupKind() == secretKind {
		o = o.with(nil, "data")
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(o.declarable()); err != nil {
		panic(err) // it has only JSON's values
	}
	return modules.BodyOf(text.Bytes())
}

func secretValues(o object) map[string]string {
	values := map[string]string{}
	if o.ref().groupKind() != secretKind {
		return values
	}
	for key := range o.mapping("data") {
		values[key] = o.text("data", key)
	}
	return values
}
