package guest

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lxd/instance"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// exportFiles takes each name as INSTANCE/PATH, or PROJECT:INSTANCE/PATH.
func exportFiles(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w, each as INSTANCE/PATH", modules.ErrNoNames)
	}
	var all []modules.Exported
	for _, name := range names {
		qualified, file, _ := strings.Cut(name, "/")
		projectName, instanceName := splitProject(qualified)
		exported, err := exportFile(ctx, client.In(projectName), instanceName, "/"+file)
		if err != nil {
			return nil, err
		}
		exported.ID = name
		all = append(all, exported)
	}
	return all, nil
}

func splitProject(qualified string) (projectName, name string) {
	projectName, name, hasProject := strings.Cut(qualified, ":")
	if !hasProject {
		return "", qualified
	}
	return projectName, name
}

func exportFile(ctx context.Context, client project.Client, instanceName, name string) (modules.Exported, error) {
	ref := instance.Ref{Location: client.Location(), Instance: instanceName}
	live, err := ref.Require(ctx, client)
	if err != nil {
		return modules.Exported{}, err
	}
	g := newGuestFS(client, live)
	defer g.close()
	found, err := g.resolve(ctx, name, true)
	if err != nil {
		return modules.Exported{}, err
	}
	if !found.is(hostfs.File) {
		return modules.Exported{}, fmt.Errorf("%s has no file %s", instanceName, name)
	}
	data, err := g.load(ctx, found.path, found.node)
	if err != nil {
		return modules.Exported{}, err
	}
	closed, err := g.inClosedFolder(ctx, found.path)
	if err != nil {
		return modules.Exported{}, err
	}

	exported := modules.Exported{Object: g.key(name)}
	spec := fileSpec{
		Ref:  ref,
		Path: name,
		Mode: fileplan.ModeText(found.node.Mode),
		UID:  &found.node.UID,
		GID:  &found.node.GID,
	}
	if data.InMemory() && utf8.Valid(data.Bytes) {
		spec.Content = new(string(data.Bytes))
	} else {
		exported.Note = "Its content is not text of up to 1 MiB: fetch it, and name the copy in `source`."
	}
	if closed || found.node.Private() {
		exported.Private = []string{"content"}
	}
	exported.Spec = modules.JSON(spec)
	return exported, nil
}
