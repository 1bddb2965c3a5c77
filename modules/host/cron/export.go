package cron

import (
	"context"
	"os"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named jobs, or else all. A file that is not one job gets a note, or fails if it is named.
func (k kind) export(_ context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	names := request.Names
	if len(names) == 0 {
		listed, err := k.listJobs()
		if err != nil {
			return nil, err
		}
		names = listed
	}
	return tool.ExportEach(request, names, k.exportJob)
}

// listJobs names the files that cron reads.
func (k kind) listJobs() ([]string, error) {
	entries, err := os.ReadDir(k.system.Path(jobDir))
	if tool.IgnoreNotExist(err) != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if namePattern().MatchString(entry.Name()) && k.system.IsFile(jobDir+entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (k kind) exportJob(name string) (modules.Exported, error) {
	path := jobDir + name
	text, err := k.system.ReadFile(path)
	if err != nil {
		return modules.Exported{}, err
	}
	info, err := k.system.Stat(path)
	if err != nil {
		return modules.Exported{}, err
	}
	j, isJob := parse(string(text))
	j = j.revealed(name)
	s := spec{
		Name:     name,
		Schedule: j.schedule,
		Command:  shellLine(j.command),
		User:     j.user,
		Env:      j.env,
	}
	checked := check(&item{Resource: &modules.Resource{}, Spec: s})
	if !isJob || checked.Problems != nil {
		return modules.Exported{Note: path + " is not one plain job; export it as a `file`"}, nil
	}
	exported := modules.Exported{
		ID:     name,
		Object: fileplan.Key(path),
		Spec:   modules.JSON(s),
		Whole:  true,
	}
	othersCanRead := info.Mode()&0o004 != 0
	if !othersCanRead {
		exported.Private = []string{"command", "env"}
	}
	return exported, nil
}
