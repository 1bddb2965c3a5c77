package lxd

import (
	"go/build"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestEachPackageImportsOnlyThoseBeforeIt(t *testing.T) {
	const family = "github.com/trueup-dev/trueup/modules/lxd"
	for dir, allowed := range map[string][]string{
		"project":  nil,
		"image":    {"/project"},
		"instance": {"/project", "/image"},
		"guest":    {"/project", "/instance"},
		".":        {"/project", "/image", "/instance", "/guest"},
		"fakelxd":  nil,
	} {
		found, err := build.ImportDir(dir, 0)
		testbed.Must(t, err)
		for _, imported := range found.Imports {
			name, inFamily := strings.CutPrefix(imported, family)
			if inFamily && !slices.Contains(allowed, name) {
				t.Errorf("%s may not import %s", dir, imported)
			}
		}
	}
}
