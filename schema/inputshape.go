package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// InputsOf gives what a state file takes, as the fields of a shape. It evaluates nothing, so each default is as it is written.
func InputsOf(path string) (*shape.Shape, error) {
	var files source.Set
	top, err := files.OpenTop([]string{path})
	if err != nil {
		return nil, err
	}
	all := &shape.Shape{}
	var problems source.Problems
	for _, f := range top {
		for _, doc := range f.Docs {
			pairs, errs := f.Pairs(doc, "a state file")
			problems.Add(errs...)
			inputs, errs := f.Pairs(pairs.Get("inputs"), "inputs")
			problems.Add(errs...)
			for _, in := range inputs {
				problems.Add(addInput(all, f, in))
			}
		}
	}
	return all, problems.Err()
}

func addInput(all *shape.Shape, f *source.File, in source.Pair) error {
	name := in.Key.Value
	raw, err := writtenJSON(in.Value, source.VaultTag)
	var own *shape.Shape
	if err == nil {
		own, err = shape.Parse(raw)
	}
	if err != nil {
		return f.Problem(in.Key, "the input %s is no valid JSON Schema: %v", name, err)
	}
	all.Fields = append(all.Fields, shape.Field{Name: name, Shape: own})
	if own.Default == nil {
		all.Required = append(all.Required, name)
	}
	return nil
}

// writtenJSON has a mark in place of each value of a vault.
func writtenJSON(n *yaml.Node, mark string) (jsontext.Value, error) {
	return json.Marshal(asWritten(n, mark), json.Deterministic(true))
}
