// Package pki holds the kinds for private keys, certificate requests and certificates.
//
// What they write is random, so a plan leaves the content of their files unknown, and the apply fills it in.
// For the plans that follow, each leaves an effect that says all that is known of the file beforehand.
package pki

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json/v2"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// The answers to a file that is not what is declared. The default is to fail.
const (
	keep    = "keep"
	replace = "replace"
)

// location holds the fields that all the kinds have.
type location struct {
	Path string `json:"path"`
	fileplan.Access
	Parents bool          `json:"parents,omitzero"`
	State   modules.State `json:"state,omitempty"`
}

// check orders a resource after its owners, and after the files that it reads.
func (l *location) check(reads ...string) modules.Checked {
	c := modules.Checked{Object: fileplan.Key(l.Path), Absent: l.State.Absent()}
	if c.Absent {
		return c
	}
	c.Parents = l.Parents
	c.Needs = l.Needs()
	for _, path := range reads {
		if path == l.Path {
			c.Refuse("path", "%s is also a file that this reads; give each a file of its own", path)
		} else if path != "" {
			c.Needs = append(c.Needs, fileplan.Key(path))
		}
	}
	return c
}

// draft is the plan of one resource as it takes shape.
type draft struct {
	view  *tool.View
	files *fileplan.Draft
	// place is the resource's own file, and text what that holds.
	place *hostfs.Place
	text  []byte

	changes []modules.Change
	effects []modules.Effect
	notice  string
}

// planFile reads a resource's file, and has decide say what becomes of it.
func planFile(ctx context.Context, view *tool.View, r *modules.Resource, l *location, step *fileplan.Step, decide func(*draft) error) (modules.Plan, error) {
	if len(r.Unknown) > 0 {
		return modules.Plan{Action: modules.Deferred}, nil
	}
	d := &draft{view: view}
	plan, err := view.Planner.Draft(step, func(files *fileplan.Draft) (err error) {
		d.files = files
		d.place, err = files.Target(view.System.Path(l.Path), !l.State.Absent(), l.State.Absent())
		if err != nil {
			return err
		}
		// A removal takes away a link, and not what it leads to.
		if d.place.Node.Is(hostfs.Link) {
			return decide(d)
		}
		d.text, err = d.read(ctx, d.place)
		if err != nil {
			return err
		}
		if !l.State.Absent() {
			if err := files.Parents(d.place, l.Parents); err != nil {
				return err
			}
		}
		return decide(d)
	})
	plan.Notice = strings.Trim(plan.Notice+"; "+d.notice, "; ")
	if err != nil || !plan.Action.Works() {
		return plan, err
	}
	// The report speaks of what a file means. Its bytes say nothing, or are secret.
	isContent := func(c modules.Change) bool { return strings.HasSuffix(c.Path, "content") }
	plan.Changes = append(d.changes, slices.DeleteFunc(plan.Changes, isContent)...)
	plan.Effects = append(plan.Effects, d.effects...)
	return plan, nil
}

// read gives what a file holds, without the space around it. It is empty if there is no file.
func (d *draft) read(ctx context.Context, place *hostfs.Place) ([]byte, error) {
	if place.Node == nil {
		return nil, nil
	}
	text, err := tool.Read(ctx, d.files, place)
	if len(strings.TrimSpace(text)) == 0 {
		return nil, err
	}
	return []byte(text), err
}

// promise is what a plan knows of a file that is still to be written.
type promise struct {
	Type string `json:"type"`
	// Sample is a certificate that says what the file will. A key has none.
	Sample []byte `json:"sample,omitempty"`
	// Public is the public key in PKIX. It is empty if the key is still to be made.
	Public []byte `json:"public,omitempty"`
}

// The types of promises, which are also how messages call the files.
const (
	keyType         = "private key"
	requestType     = "certificate request"
	certificateType = "certificate"
)

func promiseKey(place *hostfs.Place) string { return "pki:in " + place.Path }

// write plans that the apply gives the resource's file new content.
func (d *draft) write(ctx context.Context, access fileplan.Access, p promise) error {
	d.effects = append(d.effects, modules.Effect{Key: promiseKey(d.place), Value: modules.JSON(p)})
	return d.files.File(ctx, d.place, fileplan.File{Content: &content.Content{Unknown: true}, Access: access, Secret: p.Type == keyType})
}

// grant plans only the mode and the owners.
func (d *draft) grant(ctx context.Context, access fileplan.Access) error {
	return d.files.File(ctx, d.place, fileplan.File{Access: access})
}

// input reads the file that a field names. It gives either its text, or the promise of the work that is to write it.
func (d *draft) input(ctx context.Context, field, path, wantedType string) ([]byte, *promise, error) {
	place, err := d.view.Find(field, path)
	if err != nil {
		return nil, nil, err
	}
	if place.Node == nil {
		return nil, nil, modules.Lacks(field, fileplan.Key(path), "the "+wantedType+" "+path)
	}
	effect, isPromised := d.view.Pending.Get(promiseKey(place))
	if !isPromised {
		text, err := d.read(ctx, place)
		return text, nil, err
	}
	var p promise
	if err := json.Unmarshal(effect.Value, &p); err != nil {
		return nil, nil, err
	}
	if p.Type != wantedType {
		return nil, nil, modules.Fail(field, "%s is a %s, not a %s", path, p.Type, wantedType)
	}
	return nil, &p, nil
}

// firstBlock gives the first block of PEM whose type has some ending, or nil.
func firstBlock(text []byte, ending string) *pem.Block {
	for {
		block, rest := pem.Decode(text)
		if block == nil || strings.HasSuffix(block.Type, ending) {
			return block
		}
		text = rest
	}
}

// requireOnly refuses to write over or remove a file that holds a key, or anything else than what the kind makes.
func (d *draft) requireOnly(ending, what string) error {
	holdsOther := firstBlock(d.text, ending) == nil || bytes.Contains(d.text, []byte("PRIVATE KEY-----"))
	if d.text != nil && holdsOther {
		return modules.Fail("path", "%s holds something other than a %s, so it is left alone; choose another path, or move it away", d.place.Path, what)
	}
	return nil
}

// applyFiles carries out a step. texts are the contents that its plan left unknown, in order.
func applyFiles(ctx context.Context, env modules.Env, r *modules.Resource, step fileplan.Step, texts ...[]byte) error {
	for _, op := range step.Ops {
		isUnknown := op.New != nil && op.New.Content != nil && op.New.Content.Unknown
		if isUnknown {
			op.New.Content = content.Of(texts[0])
			texts = texts[1:]
		}
	}
	return tool.ApplyFiles(ctx, env, r, step)
}
