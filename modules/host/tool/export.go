package tool

import (
	"errors"

	"github.com/trueup-dev/trueup/modules"
)

// ExportFailure is the outcome of a listing that has failed. One that only root may read does not stop the export of a whole family.
func ExportFailure(request modules.ExportRequest, err error) ([]modules.Exported, error) {
	if len(request.Names) == 0 && modules.AsFailure(err).Code == modules.Denied {
		return []modules.Exported{{Note: err.Error()}}, nil
	}
	return nil, err
}

// ExportEach describes the object of each name. For one that it cannot describe, describe gives only a Note.
// That is passed on if the request is for all objects, and is an error if the request names the object.
func ExportEach(
	request modules.ExportRequest, names []string, describe func(name string) (modules.Exported, error),
) ([]modules.Exported, error) {
	var all []modules.Exported
	for _, name := range names {
		exported, err := describe(name)
		if err != nil {
			return nil, err
		}
		if exported.Spec == nil && len(request.Names) > 0 {
			return nil, errors.New(exported.Note)
		}
		all = append(all, exported)
	}
	return all, nil
}
