package inventory

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// programLimit is how long a program may take for one answer.
const programLimit = 5 * time.Minute

// readProgram asks a program for --list, and unless that has "_meta" for each --host.
func (inv *Inventory) readProgram(path string) error {
	if inv.options.NoExec {
		return fmt.Errorf("%s is a program, which --no-exec does not run", path)
	}
	r, groups, err := inv.ask(path, "--list")
	if err != nil {
		return err
	}
	var hosts []string
	for _, entry := range groups {
		if entry.Key.Value != "_meta" {
			hosts = append(hosts, r.readListedGroup(entry)...)
		}
	}
	listed := r.pairs(groups.Get("_meta"), "_meta").Get("hostvars")
	byHost := map[string]*yaml.Node{}
	for _, entry := range r.pairs(listed, "hostvars") {
		byHost[entry.Key.Value] = entry.Value
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		answer, vars := r, r.pairs(byHost[name], "a host's variables")
		if listed == nil {
			answer, vars, err = inv.ask(path, "--host", name)
		}
		if err != nil {
			return err
		}
		inv.hosts[name].inline = append(inv.hosts[name].inline, &varSet{file: answer.file, pairs: vars})
	}
	return nil
}

// ask runs a program that answers with a mapping in JSON, or with nothing.
func (inv *Inventory) ask(path string, args ...string) (yamlReader, source.Pairs, error) {
	r := yamlReader{Inventory: inv}
	program, err := filepath.Abs(path)
	if err != nil {
		return r, nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), programLimit, fmt.Errorf("timed out after %s", programLimit))
	defer cancel()
	call := path + " " + strings.Join(args, " ")
	result, err := proc.Run(ctx, proc.Command{Argv: append([]string{program}, args...), Limit: source.MaxBytes})
	answer := jsontext.Value(bytes.TrimSpace(result.Stdout))
	switch {
	case err != nil:
		return r, nil, fmt.Errorf("%s: %w", call, err)
	case result.ExitCode != 0:
		return r, nil, fmt.Errorf("%s exited with %d: %s", call, result.ExitCode, strings.TrimSpace(string(result.Stderr)))
	case result.Truncated:
		return r, nil, fmt.Errorf("%s prints more than 64 MiB, which is the limit", call)
	case len(answer) > 0 && !answer.IsValid(jsontext.AllowDuplicateNames(true)):
		return r, nil, fmt.Errorf("what %s prints is not JSON", call)
	}
	parsed, err := source.Parse(path, "", answer)
	r.file = source.Empty(path, "")
	if err != nil || len(parsed.Docs) == 0 {
		return r, nil, err
	}
	unwrapMarks(parsed.Docs[0])
	return r, r.pairs(parsed.Docs[0], "what it prints"), nil
}

// unwrapMarks turns what ansible-inventory prints for the tags !unsafe and !vault back into those.
func unwrapMarks(n *yaml.Node) {
	tags := map[string]string{"__ansible_unsafe": source.UnsafeTag, "__ansible_vault": source.VaultTag}
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 && tags[n.Content[0].Value] != "" {
		tag := tags[n.Content[0].Value]
		*n = *n.Content[1]
		n.Tag = tag
	}
	for _, child := range n.Content {
		unwrapMarks(child)
	}
}

// readListedGroup reads a group that is a list of hosts, or has hosts, vars and children. It gives the hosts.
func (r yamlReader) readListedGroup(entry source.Pair) []string {
	name := entry.Key.Value
	r.group(name)
	listed := entry.Value
	if entry.Value.Kind == yaml.MappingNode {
		parts := r.pairs(entry.Value, "the group "+name)
		listed = parts.Get("hosts")
		r.addGroupVars(name, r.file, r.pairs(parts.Get("vars"), "vars"))
		for _, child := range source.Items(parts.Get("children")) {
			r.addChild(name, child.Value)
		}
		for _, part := range parts {
			if !slices.Contains(groupKeys, part.Key.Value) && !parts.Has("hosts") {
				r.problems.Add(r.file.Problem(part.Key, "%s", source.UnknownKey(part.Key.Value, groupKeys)))
			}
		}
	}
	var hosts []string
	for _, host := range source.Items(listed) {
		if host.Kind != yaml.ScalarNode {
			r.problems.Add(r.file.Problem(host, "the hosts of %s must be a list of names", name))
			continue
		}
		r.addHost(name, host.Value)
		hosts = append(hosts, host.Value)
	}
	return hosts
}
