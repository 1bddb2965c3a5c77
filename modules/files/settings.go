package files

import (
	"cmp"
	"context"
	"encoding/json/jsontext"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/settings"
)

type settingsSpec struct {
	editSpec
	Format settings.Format `json:"format,omitempty"`
	Values jsontext.Value  `json:"values,omitzero"`
}

const unknownFormat = "the name of %s does not tell its format; declare `format`: ini, json, yaml, toml, env or spaced"

func (s *settingsSpec) file() settings.File {
	return settings.File{Path: s.Path, Format: cmp.Or(s.Format, settings.FormatOf(s.Path))}
}

// wanted is the values to write. For a removal, each is null.
func (s *settingsSpec) wanted() (settings.Value, error) {
	values, err := settings.Declared(s.Values)
	if s.State.Absent() {
		return values.Removal(), err
	}
	return values, err
}

func checkSettings(it *item[settingsSpec]) modules.Checked {
	spec := &it.Spec
	c := spec.checkEdit(it.Resource)
	if it.Waits("format") || spec.Values == nil {
		return c
	}
	if spec.file().Format == "" {
		c.Refuse("path", unknownFormat, spec.Path)
		return c
	}
	values, err := spec.wanted()
	if err == nil {
		err = spec.file().Check(values)
	}
	if err != nil {
		c.Refuse("values", "%v", err)
	}
	return c
}

func (s *settingsSpec) edit(_ string, t *text) error {
	values, err := s.wanted()
	if err != nil {
		return err
	}
	file := s.file()
	file.Last = &t.parsed
	before := t.body()
	body, err := file.Edit(before, values)
	if err != nil {
		return modules.Fail("values", "%s: %v", s.Path, err)
	}
	if body != before {
		t.setBody(body)
	}
	return nil
}

func exportSettings(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error) {
	if settings.FormatOf(path) == "" {
		return nil, modules.Fail("path", "the name of %s does not tell its format, so export it as a `file`", path)
	}
	var unreadable error
	all, err := exportEdits(ctx, d, path, func(t *text, base editSpec) []modules.Exported {
		spec := settingsSpec{editSpec: base}
		values, err := spec.file().Read(t.body())
		if err != nil {
			unreadable = modules.Fail("path", "%s: %v", path, err)
			return nil
		}
		spec.Values = values.JSON()
		return []modules.Exported{exported(path, path, spec)}
	})
	return all, cmp.Or(err, unreadable)
}
