package files_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
)

func TestAnAssembledFileConforms(t *testing.T) {
	s := newSite(t)
	s.write("parts/10.conf", "a", 0o644)
	s.write("parts/9.conf", "b\n", 0o644)
	s.write("parts/.hidden.conf", "c\n", 0o644)
	s.write("parts/9.conf~", "d\n", 0o644)
	s.write("parts/folder.conf/e.conf", "e\n", 0o644)
	scenario := s.scenario("file", `fragments: parts, match: 'conf$', separator: '#'`, `"a\n#\nb\n"`)
	scenario.Drifts["fragments"] = moduletest.Drift{Do: func() { s.write("work/it", "other", 0o644) }, Paths: []string{"content"}}
	scenario.Inert = []string{"match", "separator"}
	scenario.Export = []string{s.path("work/it")}
	moduletest.Run(scenario)
}
