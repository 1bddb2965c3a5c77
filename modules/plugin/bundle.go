package plugin

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// bundler makes a schema stand alone, by copying in the definitions that it refers to.
type bundler struct {
	host *Host
	doc  *schema.Document
	defs map[string]jsontext.Value // by PLUGIN.NAME
}

// bundle gives a kind's schema with the plugin's definitions, and those of other plugins, as its own $defs.
func (h *Host) bundle(ctx context.Context, doc *schema.Document, plugin string, raw jsontext.Value) (jsontext.Value, error) {
	var top struct {
		Defs map[string]jsontext.Value `json:"$defs"`
	}
	if err := json.Unmarshal(raw, &top); err != nil || top.Defs != nil {
		return nil, declarationError{errors.Join(err, errors.New("put what it shares in the plugin's `definitions`, not in its own $defs"))}
	}
	b := &bundler{h, doc, map[string]jsontext.Value{}}
	raw, err := b.rewrite(ctx, raw, []string{plugin})
	if err != nil || len(b.defs) == 0 {
		return raw, err
	}
	return slices.Concat([]byte(`{"$defs":`), modules.JSON(b.defs), []byte(","), raw[1:]), nil
}

// rewrite points each reference in a schema of the last plugin in chain at its copy.
func (b *bundler) rewrite(ctx context.Context, raw jsontext.Value, chain []string) (jsontext.Value, error) {
	var out bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewReader(raw)), jsontext.NewEncoder(&out)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		}
		if kind, count := decoder.StackIndex(decoder.StackDepth()); err == nil && kind == '{' && count%2 == 0 && token.Kind() == '"' {
			switch keyword := decoder.StackPointer().LastToken(); keyword {
			case "$ref":
				var local string
				local, err = b.follow(ctx, token.String(), chain)
				token = jsontext.String(local)
			case "$id", "$dynamicRef", "$recursiveRef":
				err = declarationError{fmt.Errorf("%s is not supported", keyword)}
			}
		}
		if err == nil {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (b *bundler) follow(ctx context.Context, ref string, chain []string) (string, error) {
	refuse := func(format string, args ...any) (string, error) {
		return "", declarationError{fmt.Errorf(format, args...)}
	}
	m := regexp.MustCompile(`^(?:plugin:([\w-]+))?#/\$defs/([\w-]+)$`).FindStringSubmatch(ref)
	if m == nil {
		return refuse("it refers to %q; only #/$defs/NAME and plugin:OTHER#/$defs/NAME are followed, never a file or the network", ref)
	}
	if owner := m[1]; owner != "" && owner != chain[len(chain)-1] {
		if chain = append(slices.Clip(chain), owner); slices.Index(chain, owner) < len(chain)-1 {
			return refuse("the plugins' schemas refer to each other in a cycle: %s", strings.Join(chain, " -> "))
		}
	}
	owner := chain[len(chain)-1]
	name := owner + "." + m[2]
	if b.defs[name] != nil {
		return "#/$defs/" + name, nil
	}
	if b.doc.Plugins[owner] == nil {
		return refuse("it refers to the plugin %s, which is not declared", owner)
	}
	l, err := b.host.load(ctx, b.doc, b.doc.Plugins[owner])
	if err != nil {
		return "", err
	}
	definition := l.description.Definitions[m[2]]
	if definition == nil {
		return refuse("the plugin %s has no definition %q", owner, m[2])
	}
	b.defs[name] = definition // a definition may refer to itself
	b.defs[name], err = b.rewrite(ctx, definition, chain)
	return "#/$defs/" + name, err
}
