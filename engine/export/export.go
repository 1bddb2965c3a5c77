// Package export describes live objects as a state file whose plan is empty.
package export

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/shape"
	"gopkg.in/yaml.v3"
)

// Options say what to export.
type Options struct {
	Kinds   []modules.Kind
	Request modules.ExportRequest
	Env     modules.Env
	// Doc declares the connections, whose schemas Catalog has.
	Doc     *schema.Document
	Catalog schema.Catalog
	// Sensitive includes what is private, or has held a secret.
	Sensitive bool
}

var errPrivate = errors.New("may hold a secret, so it is left out; --sensitive exports it all the same")

type exporter struct {
	Options
	secrets *secrets.Store
	journal *journal.Journal

	// declared holds the secrets and connections that the file needs, to plan on its own and against the same server.
	declared  struct{ secrets, connections map[string]*yaml.Node }
	resources *yaml.Node
	// ids holds those that are taken, also with their kind before them.
	ids map[string]bool
	// omitted says which objects could not be described.
	omitted []string
}

// IsMisuse reports whether an error of Write is a fault of the request, and not of the work.
func IsMisuse(err error) bool {
	return errors.Is(err, modules.ErrNoExport) || errors.Is(err, modules.ErrNoNames)
}

// Write prints the state file, or nothing if there is an error. That holds no secret.
func Write(ctx context.Context, w io.Writer, options Options) error {
	j, err := journal.Open(options.Env.StateDir)
	if err != nil {
		return err
	}
	e := &exporter{
		Options:   options,
		secrets:   secrets.New(ctx, options.Doc, secrets.Options{}),
		journal:   j,
		resources: mapping(),
		ids:       map[string]bool{},
	}
	e.declared.secrets = map[string]*yaml.Node{}
	e.declared.connections = map[string]*yaml.Node{}
	// Of a family, those kinds are exported that can be.
	var refusals []error
	for _, kind := range e.Kinds {
		err := e.addKind(ctx, kind)
		if IsMisuse(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return errors.New(e.secrets.Scrub(err.Error()))
		}
	}
	if len(refusals) == len(e.Kinds) {
		return refusals[0]
	}
	return e.encode(w)
}

func (e *exporter) encode(w io.Writer) error {
	heading := text("resources")
	heading.HeadComment = strings.Join(e.omitted, "\n")
	content := slices.Concat(
		section("secrets", e.declared.secrets),
		section("connections", e.declared.connections),
		[]*yaml.Node{heading, e.resources},
	)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return encoder.Encode(mapping(content...))
}

func (e *exporter) addKind(ctx context.Context, kind modules.Kind) error {
	info := kind.Info()
	s, err := shape.Parse(info.Schema())
	if err != nil {
		return err
	}
	if s.Connection != "" {
		if err := e.connect(s.Connection); err != nil {
			return err
		}
	}
	objects, err := kind.Export(ctx, e.Env, e.Request)
	if err != nil {
		return err
	}
	if s.Connection != "" && len(objects) > 0 {
		if err := e.declareConnections(ctx, s); err != nil {
			return err
		}
	}
	for i := range objects {
		if err := e.addObject(info.Name, s, &objects[i]); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) addObject(kind string, s *shape.Shape, object *modules.Exported) error {
	if object.Spec == nil {
		e.omitted = append(e.omitted, oneLine(object.Note))
		return nil
	}
	qualified := kind + " " + object.ID
	if e.ids[qualified] {
		return nil
	}
	id := object.ID
	if e.ids[id] {
		id = qualified
	}
	e.ids[object.ID] = true
	e.ids[qualified] = true
	spec, err := e.spec(object, s)
	askedByName := len(e.Request.Names) > 0
	if errors.Is(err, errPrivate) && !askedByName {
		e.omitted = append(e.omitted, err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	key := text(id)
	key.Value = oneLine(key.Value)
	key.HeadComment = strings.TrimSpace(object.Note)
	e.resources.Content = append(e.resources.Content, key, mapping(text(kind), spec))
	return nil
}

func oneLine(s string) string { return strings.ReplaceAll(s, "\n", " ") }

// spec converts a spec to YAML, in the order of the schema's fields. What may not be shown goes into the object's note.
func (e *exporter) spec(object *modules.Exported, s *shape.Shape) (*yaml.Node, error) {
	var fields map[string]any
	if err := json.Unmarshal(object.Spec, &fields); err != nil {
		return nil, err
	}
	out := mapping()
	for _, field := range s.Fields {
		v, given := fields[field.Name]
		if !e.Sensitive {
			dropPrivateKeys(object, field.Name, v)
		}
		heldSecret := field.Private && e.journal.HeldSecret(object.Object)
		private := heldSecret || slices.Contains(object.Private, field.Name)
		switch {
		case !given:
		case e.Sensitive || !private:
			out.Content = append(out.Content, text(field.Name), toYAML(v))
		case object.Whole:
			return nil, fmt.Errorf("%s %w", modules.NameOf(object.Object), errPrivate)
		default:
			noteLeftOut(object, field.Name)
		}
	}
	return out, nil
}

// dropPrivateKeys takes the private keys out of a field that is a mapping.
func dropPrivateKeys(object *modules.Exported, field string, v any) {
	entries, _ := v.(map[string]any)
	for _, path := range object.Private {
		if key, ok := strings.CutPrefix(path, field+"."); ok {
			delete(entries, key)
			noteLeftOut(object, path)
		}
	}
}

func noteLeftOut(object *modules.Exported, field string) {
	object.Note += fmt.Sprintf("\n`%s` may hold a secret, so it is left out; --sensitive includes it.", field)
}
