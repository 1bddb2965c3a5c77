package files

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// editSpec is the fields that the kinds which edit a file share.
type editSpec struct {
	location
	fileplan.Access
	After    string   `json:"after,omitempty"`
	Before   string   `json:"before,omitempty"`
	Create   bool     `json:"create,omitzero"`
	Validate []string `json:"validate,omitempty"`
}

// editor is the spec of a kind that edits a file.
type editor[Spec any] interface {
	*Spec
	shared() *editSpec
	// edit changes a text for the resource with an id.
	edit(id string, t *text) error
	// preview gives the field with what would be written, and that text, or nil.
	preview() (field string, text *string)
}

func (s *editSpec) shared() *editSpec { return s }

func (s *editSpec) preview() (string, *string) { return "", nil }

func (s *editSpec) checkEdit(r *modules.Resource) modules.Checked {
	c := s.check(s.Access)
	c.Shared = true
	c.Needs = s.Needs()
	// A validator judges each edit by itself, and a secret has a say in who may read the file.
	if s.Validate == nil && !r.Secret {
		c.Joins = string(modules.JSON(s.Access))
	}
	fileplan.CheckValidate(s.Validate, &c)
	if s.Create && s.IfExists {
		c.Refuse("create", "`create` makes a missing file, and `if_exists` leaves it missing; give one of them")
	}
	return c
}

// planAlone plans an edit by itself.
func planAlone[Spec any, Edit editor[Spec]](ctx context.Context, d *fileplan.Draft, it *item[Spec]) error {
	spec := Edit(&it.Spec)
	shared := spec.shared()
	err := shared.planEdit(ctx, d, it.Resource, &it.Step, func(t *text) error { return spec.edit(it.ID, t) })
	if err == nil {
		return nil
	}
	field, text := spec.preview()
	if text != nil {
		d.Preview(field, shared.Path, shared.Access, *text)
	}
	return err
}

// planEdit plans the file that edit makes of the one that is there, or is pending.
func (s *editSpec) planEdit(ctx context.Context, d *fileplan.Draft, r *modules.Resource, step *fileplan.Step, edit func(*text) error) error {
	absent := s.State.Absent()
	place, err := d.Target(s.Path, true, s.needsNothing())
	switch {
	case err != nil:
		return err
	case place.Node == nil && s.needsNothing():
		return nil
	case place.Node == nil && !s.Create:
		missing := modules.Lacks("path", fileplan.Key(s.Path), "the file "+s.Path)
		missing.Advise("`create: true` makes it, and `if_exists: true` does without it")
		return missing
	}
	t, err := readText(ctx, d, place)
	if err != nil {
		return err
	}
	if err := d.Parents(place, false); err != nil {
		return err
	}
	want := fileplan.File{Access: s.Access, Secret: r.Secret && !absent, Content: &content.Content{Unknown: true}}
	if len(r.Unknown) == 0 {
		if err := edit(t); err != nil {
			return err
		}
		want.Content = content.Of(t.bytes())
	}
	step.Validate = s.Validate
	return d.File(ctx, place, want)
}

// exportEdits describes parts of a file. Those of a file that others cannot read are private as a whole.
func exportEdits(ctx context.Context, d *fileplan.Draft, path string, parts func(*text, editSpec) []modules.Exported) ([]modules.Exported, error) {
	place, err := d.Existing("path", path, hostfs.File)
	if err != nil {
		return nil, err
	}
	t, err := readText(ctx, d, place)
	if err != nil {
		return nil, err
	}
	all := parts(t, editSpec{location: location{Path: path}})
	for i := range all {
		all[i].Object = fileplan.Key(place.Path)
		all[i].Whole = true
		if d.IsPrivate(place.Path, place.Node) {
			all[i].Private = []string{"line", "content", "values"}
		}
	}
	return all, nil
}
