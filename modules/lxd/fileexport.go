package lxd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func exportFiles(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w, each as INSTANCE/PATH", modules.ErrNoNames)
	}
	var all []modules.Exported
	for _, name := range names {
		place, file, _ := strings.Cut(name, "/")
		project, instance, qualified := strings.Cut(place, ":")
		if !qualified {
			project, instance = "", place
		}
		exported, err := exportFile(ctx, at.in(project), instance, "/"+file)
		if err != nil {
			return nil, err
		}
		exported.ID = name
		all = append(all, exported)
	}
	return all, nil
}

func exportFile(ctx context.Context, at site, instance, name string) (out modules.Exported, err error) {
	found, err := at.existing(ctx, "instance", instances, instance)
	if err != nil {
		return out, err
	}
	g := at.guest(found)
	defer g.close()
	s, err := g.resolve(ctx, name, true)
	if err != nil || s.node == nil || s.node.Type != hostfs.File {
		return out, cmp.Or(err, fmt.Errorf("%s has no file %s", instance, name))
	}
	spec := fileSpec{inside: inside{at.where(), instance}, Path: name, Mode: fileplan.ModeText(s.node.Mode), UID: &s.node.UID, GID: &s.node.GID}
	data, err := g.load(ctx, s.path, s.node)
	if err != nil {
		return out, err
	}
	if data.InMemory() && utf8.Valid(data.Bytes) {
		spec.Content = new(string(data.Bytes))
	} else {
		out.Note = "Its content is not text of up to 1 MiB: fetch it, and name the copy in `source`."
	}
	out.Object, out.Spec = at.fileKey(instance, name), modules.JSON(spec)
	enclosed, err := g.enclosed(ctx, s.path)
	if enclosed || s.node.Private() {
		out.Private = []string{"content"}
	}
	return out, err
}
