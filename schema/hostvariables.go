package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// LoadInventory gives a document that has no state, in which the variables of options.Inventory can be worked out. dir is where their paths start.
func LoadInventory(options Options, dir string) (*Document, *source.Problems) {
	l := newLoader(options)
	var err error
	l.doc.Dir, err = filepath.Abs(cmp.Or(dir, "."))
	l.report(err)
	l.doc.Folders = []string{l.doc.Dir}
	l.overrides = l.readVarFiles()
	l.report(l.defineVars(l.root)...)
	l.doc.ids.complete = true
	return l.doc, l.problems
}

// HostVariable is a variable of a host, as Ansible has it.
type HostVariable struct {
	// JSON has a mark in place of each part that is a secret, unless that was read.
	JSON jsontext.Value
	// Private is set if it is made from what reports hide.
	Private bool
}

// HostVariableNames lists those of a host of the inventory, and its settings.
func (d *Document) HostVariableNames(host string) ([]string, error) {
	p, err := d.fleet.peer(host)
	if p == nil || err != nil {
		return nil, err
	}
	return p.at.Vars.Keys(), nil
}

// HostVariable works out one that a host has. It reads secrets only with a run.
func (d *Document) HostVariable(host, name, mark string, run eval.Run) (HostVariable, error) {
	p, err := d.fleet.peer(host)
	if err != nil {
		return HostVariable{}, err
	}
	e := d.evaluator.Start(p.at, run)
	text, err := e.InAnsible(name, mark)
	level := d.privacyOf(e.Used.Origins...).Level
	return HostVariable{JSON: jsontext.Value(text), Private: level == privacy.Private}, err
}

// WrittenHostVariable gives one that a host has, as it is written.
func (d *Document) WrittenHostVariable(host, name, mark string) (HostVariable, error) {
	p, err := d.fleet.peer(host)
	if err != nil {
		return HostVariable{}, err
	}
	top := p.at.Vars.Find(name).Top()
	text, err := writtenJSON(top.Node, mark)
	return HostVariable{JSON: text, Private: top.At.File.Private}, err
}

func asWritten(n *yaml.Node, mark string) any {
	n = source.Deref(n)
	switch {
	case n.Tag == source.VaultTag:
		return mark
	case n.Kind == yaml.ScalarNode:
		return value.AsJSON(value.OfScalar(n))
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.Content {
			items = append(items, asWritten(item, mark))
		}
		return items
	}
	entries := map[string]any{}
	for entry := range slices.Chunk(n.Content, 2) {
		entries[entry[0].Value] = asWritten(entry[1], mark)
	}
	return entries
}
