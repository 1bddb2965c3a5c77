package fleet

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// This file works out the variables of an inventory without a state, and before any host is reached.

func noFacts(string) (jsontext.Value, error) { return nil, nil }

// document gives one in which a host's variables can be worked out.
func (r *Roster) document(host string) (*schema.Document, error) {
	options := r.job.LoadOptions(schema.Catalog{})
	options.Inventory = r.view(host, func(string) facts.Source { return noFacts })
	options.Facts = noFacts
	doc, problems := schema.LoadInventory(options, folderOf(r.job.Paths))
	return doc, problems.Err()
}

// settingsOf gives the settings of a host, and those among them that are secret.
func (r *Roster) settingsOf(ctx context.Context, entry inventory.Host) (s settings, hidden []string, err error) {
	s = settings{}
	var doc *schema.Document
	for _, key := range knownSettings {
		if plain, isPlain := entry.PlainSetting(key); isPlain {
			s[key] = plain
			continue
		}
		if doc == nil {
			doc, err = r.document(entry.Name)
		}
		if err != nil {
			return nil, nil, err
		}
		text, isSecret, err := r.setting(ctx, doc, entry.Name, key)
		if err != nil {
			return nil, nil, err
		}
		s[key] = text
		if isSecret && text != "" {
			hidden = append(hidden, text)
		}
	}
	return s, hidden, nil
}

// setting works out one that holds Jinja, or is in a vault.
func (r *Roster) setting(ctx context.Context, doc *schema.Document, host, key string) (text string, isSecret bool, err error) {
	v, err := doc.HostVariable(host, key, redact.Marker, nil)
	isSecret = slices.Equal(v.JSON, modules.JSON(redact.Marker))
	if err == nil && isSecret {
		if r.job.NoSecrets {
			return "", false, fmt.Errorf("%s: %s is a secret, which --no-secrets does not read", host, key)
		}
		v, err = doc.HostVariable(host, key, redact.Marker, secrets.New(ctx, doc, r.job.Secrets()))
	}
	if err != nil {
		return "", false, err
	}
	switch v.JSON.Kind() {
	case jsontext.KindBeginArray, jsontext.KindBeginObject:
		return "", false, fmt.Errorf("%s: %s is one value, and no list or mapping", host, key)
	case jsontext.KindString, jsontext.KindNull:
		err = json.Unmarshal(v.JSON, &text)
		return text, isSecret, err
	}
	return string(v.JSON), isSecret, nil
}

// Listing is an inventory as `ansible-inventory --list` has it, but with the Jinja in its values worked out.
type Listing struct {
	Groups map[string]ListedGroup `json:",embed"`
	Meta   struct {
		HostVars map[string]map[string]jsontext.Value `json:"hostvars"`
	} `json:"_meta"`
	// Open and Failed are the reasons for the values that stand as they are written. The open ones need a fact, or a variable of the state.
	Open   source.Problems `json:"-"`
	Failed source.Problems `json:"-"`
}

// ListedGroup is what is directly in a group.
type ListedGroup struct {
	Hosts    []string `json:"hosts,omitempty"`
	Children []string `json:"children,omitempty"`
}

// List gives the chosen hosts of the inventory with their variables. It reads no secret.
func (r *Roster) List() (*Listing, error) {
	l := &Listing{Groups: map[string]ListedGroup{}}
	l.Meta.HostVars = map[string]map[string]jsontext.Value{}
	var faults source.Problems
	for _, host := range r.outline.Targets {
		var err error
		l.Meta.HostVars[host], err = r.variablesOf(host, l)
		faults.Add(err)
	}
	isLeftOut := func(host string) bool { return l.Meta.HostVars[host] == nil }
	for _, group := range r.outline.Groups {
		hosts, children := r.inventory.Own(group.Name)
		hosts = slices.DeleteFunc(slices.Clone(hosts), isLeftOut)
		if len(hosts)+len(children) > 0 {
			l.Groups[group.Name] = ListedGroup{Hosts: hosts, Children: children}
		}
	}
	return l, faults.Err()
}

func (r *Roster) variablesOf(host string, l *Listing) (map[string]jsontext.Value, error) {
	entry, err := r.entry(host)
	if err != nil {
		return nil, err
	}
	doc, err := r.document(host)
	if err != nil {
		return nil, err
	}
	names, err := doc.HostVariableNames(host)
	faults := []error{err}
	variables := map[string]jsontext.Value{}
	for _, name := range names {
		v, err := doc.HostVariable(host, name, redact.Marker, nil)
		reasons := &l.Failed
		if eval.IsUndefined(err) {
			reasons = &l.Open
		}
		if reasons.Add(err) {
			v, err = doc.WrittenHostVariable(host, name, redact.Marker)
		}
		faults = append(faults, err)
		variables[name] = v.JSON
		if v.Private {
			variables[name] = modules.JSON(redact.Marker)
		}
	}
	for _, name := range entry.Passwords {
		variables[name] = modules.JSON(redact.Marker)
	}
	delete(variables, "inventory_hostname")
	delete(variables, "group_names")
	return variables, errors.Join(faults...)
}
