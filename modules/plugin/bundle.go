package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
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
	// defs holds the copies, each under PLUGIN.NAME.
	defs map[string]jsontext.Value
}

// bundle gives a kind's schema with the plugin's definitions, and those of other plugins, as its own $defs.
func (h *Host) bundle(ctx context.Context, doc *schema.Document, plugin string, raw jsontext.Value) (jsontext.Value, error) {
	var top struct {
		Defs map[string]jsontext.Value `json:"$defs"`
	}
	if err := json.Unmarshal(raw, &top); err != nil || top.Defs != nil {
		advice := errors.New("put what it shares in the plugin's `definitions`, not in its own $defs")
		return nil, declarationError{errors.Join(err, advice)}
	}
	b := &bundler{host: h, doc: doc, defs: map[string]jsontext.Value{}}
	raw, err := b.rewrite(ctx, raw, []string{plugin})
	if err != nil || len(b.defs) == 0 {
		return raw, err
	}
	return slices.Concat([]byte(`{"$defs":`), modules.JSON(b.defs), []byte(","), raw[1:]), nil
}

// rewrite points each reference in a schema of the last plugin in chain at its copy.
func (b *bundler) rewrite(ctx context.Context, raw jsontext.Value, chain []string) (jsontext.Value, error) {
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewReader(raw))
	encoder := jsontext.NewEncoder(&out)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		keyword := keywordOf(decoder, token)
		switch keyword {
		case "$ref":
			local, err := b.follow(ctx, token.String(), chain)
			if err != nil {
				return nil, err
			}
			token = jsontext.String(local)
		case "$id", "$dynamicRef", "$recursiveRef":
			return nil, declarationErrorf("%s is not supported", keyword)
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// keywordOf gives the name of the member whose value the token just read is. It is "" unless that value is a string.
func keywordOf(decoder *jsontext.Decoder, token jsontext.Token) string {
	container, tokens := decoder.StackIndex(decoder.StackDepth())
	// Names and values take turns in an object.
	isValue := container == '{' && tokens%2 == 0
	if !isValue || token.Kind() != '"' {
		return ""
	}
	return decoder.StackPointer().LastToken()
}

// follow copies in the definition that a reference names, and gives the reference to the copy.
func (b *bundler) follow(ctx context.Context, ref string, chain []string) (string, error) {
	match := regexp.MustCompile(`^(?:plugin:([\w-]+))?#/\$defs/([\w-]+)$`).FindStringSubmatch(ref)
	if match == nil {
		return "", declarationErrorf("it refers to %q; only #/$defs/NAME and plugin:OTHER#/$defs/NAME are followed, never a file or the network", ref)
	}
	current := chain[len(chain)-1]
	owner := cmp.Or(match[1], current)
	defined := match[2]
	if owner != current {
		cycle := slices.Contains(chain, owner)
		chain = append(slices.Clip(chain), owner)
		if cycle {
			return "", declarationErrorf("the plugins' schemas refer to each other in a cycle: %s", strings.Join(chain, " -> "))
		}
	}
	name := owner + "." + defined
	if b.defs[name] != nil {
		return "#/$defs/" + name, nil
	}
	if b.doc.Plugins[owner] == nil {
		return "", declarationErrorf("it refers to the plugin %s, which is not declared", owner)
	}
	l, err := b.host.load(ctx, b.doc, b.doc.Plugins[owner])
	if err != nil {
		return "", err
	}
	definition := l.description.Definitions[defined]
	if definition == nil {
		return "", declarationErrorf("the plugin %s has no definition %q", owner, defined)
	}
	// A definition may refer to itself, so it counts as copied before it is rewritten.
	b.defs[name] = definition
	b.defs[name], err = b.rewrite(ctx, definition, chain)
	return "#/$defs/" + name, err
}
