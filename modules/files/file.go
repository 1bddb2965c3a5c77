package files

import (
	"context"
	"encoding/json/jsontext"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

type fileSpec struct {
	location
	fileplan.Access
	fileplan.Origin
	assembly
	Content  *inline  `json:"content,omitzero"`
	Once     bool     `json:"once,omitzero"`
	Parents  bool     `json:"parents,omitzero"`
	Validate []string `json:"validate,omitempty"`
}

// inline is text that JSON holds as a string. It is most of a state, so it is decoded straight into the bytes that are compared.
type inline []byte

func (t *inline) UnmarshalJSON(quoted []byte) (err error) {
	*t, err = jsontext.AppendUnquote(nil, quoted)
	return err
}

func (t inline) MarshalJSON() ([]byte, error) { return jsontext.AppendQuote(nil, t) }

func checkFile(it *item[fileSpec]) modules.Checked {
	c := it.Spec.check(it.Spec.Access)
	if !c.Absent {
		c.Parents = it.Spec.Parents && !it.Spec.IfExists
		hasContent := it.Spec.Content != nil || it.Spec.Source != "" || it.Waits("content") || it.Waits("source") || it.Spec.isAssembled(it.Resource)
		c.Filled = it.Spec.Once || !hasContent
		it.Spec.checkAssembly(it.Resource, &c)
		it.Spec.CheckAttributes(hostfs.File, &c)
		if it.Spec.Once && it.Spec.IfExists {
			c.Refuse("once", "`once` writes only a missing file, and `if_exists` only one that is there; give one of them")
		}
		it.Spec.Check(it.Resource, &c)
		fileplan.CheckValidate(it.Spec.Validate, &c)
	}
	return c
}

func planFile(ctx context.Context, d *fileplan.Draft, it *item[fileSpec]) error {
	err := draftFile(ctx, d, it)
	if err != nil && it.Spec.Content != nil {
		d.Preview("content", it.Spec.Path, it.Spec.Access, string(*it.Spec.Content))
	}
	return err
}

func draftFile(ctx context.Context, d *fileplan.Draft, it *item[fileSpec]) error {
	spec := &it.Spec
	absent := spec.State.Absent()
	place, err := d.Target(spec.Path, !absent, spec.needsNothing())
	if err != nil {
		return err
	}
	if it.Filled && place.Node.Is(hostfs.File) && place.Node.Content.Size > 0 {
		d.Notify("it is no longer declared, and holds what others may have written, so it stays; `state: absent` removes it")
		return nil
	}
	if it.Pruned {
		return prune(ctx, d, place, hostfs.File)
	}
	if absent {
		if place.Node != nil && place.Node.Type != hostfs.File && place.Node.Type != hostfs.Link {
			return modules.Fail("path", "%s is a %s, which `file` does not remove", place.Path, place.Node.Type)
		}
		return d.Remove(ctx, place)
	}
	want := fileplan.File{Access: spec.Access, Secret: it.Secret}
	switch {
	case place.Node == nil && spec.IfExists:
		return nil
	case place.Node != nil && spec.Once:
		// Its content is no longer the state's.
	case spec.Content != nil:
		want.Content = content.Of(*spec.Content)
	case it.Waits("content"):
		want.Content = &content.Content{Unknown: true}
	case spec.Source != "" || it.Waits("source"):
		want.Content, want.Source, err = d.Content(ctx, it.Resource, spec.Origin)
	case spec.isAssembled(it.Resource):
		want.Content, want.Source, err = spec.assemble(ctx, d, it.Resource)
	}
	if err != nil {
		return err
	}
	if err := d.Parents(place, spec.Parents); err != nil {
		return err
	}
	it.Step.Validate = spec.Validate
	return d.File(ctx, place, want)
}

func exportFile(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	place, err := d.Existing("path", path, hostfs.File)
	if err != nil {
		return nil, err
	}
	body, err := d.Body(ctx, place.Node)
	if err != nil {
		return nil, err
	}
	spec := fileSpec{location: location{Path: path}, Access: d.WholeAccessOf(ctx, place)}
	note := ""
	if int64(len(body.Bytes)) == body.Size && utf8.Valid(body.Bytes) {
		spec.Content = new(inline(body.Bytes))
	} else {
		note = "The content is binary or larger than 1 MiB: keep a copy, and name it in `source`."
	}
	out := exported(path, place.Path, spec)
	out.Note = note
	if d.IsPrivate(place.Path, place.Node) {
		out.Private = []string{"content"}
	}
	return []modules.Exported{out}, nil
}
