//go:build real

package files_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The attributes are compared with what setfacl, getfacl, setcap and getcap make of them.
func TestRealAttributes(t *testing.T) {
	if !testbed.InsideEachDebian(t, func(d *testbed.Debian) {
		d.Offer("attributes")
		d.Install("acl", "libcap2-bin")
	}) {
		return
	}
	t.Run("FileConforms", testFileAttributesConform)
	t.Run("FolderConforms", testFolderAttributesConform)
	t.Run("Undo", testAttributesAreUndone)
	t.Run("Pending", testAttributesOfPendingWork)
	t.Run("Settings", TestSettingsConform)
	t.Run("Replace", TestReplaceConforms)
}

// sh runs a script in the site's folder.
func (s site) sh(script string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(testbed.Run(s.t, "TRUEUP_STATE_DIR="+s.path("state"), "sh", "-ec", "cd "+s.dir+"; "+script)), " ")
}

func (s site) drift(script string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { s.sh(script) }, Paths: paths}
}

// shows has a scenario observe through a script, and verify that it prints some words.
func (s site) shows(scenario *moduletest.Scenario, script, want string) {
	scenario.Observe = func() string { return s.sh("{ " + script + "; } 2>&1 || true") }
	scenario.Verify = func() error {
		if got := scenario.Observe(); got != want {
			return errors.New(got + "\nwant\n" + want)
		}
		return nil
	}
}

func testFileAttributesConform(t *testing.T) {
	s := newSite(t)
	scenario := s.scenario("file", `content: one, owner: daemon, mode: 0740, acl: [u:bin:rw, "group:4242:rX"], capabilities: [cap_net_bind_service, cap_bpf+ep]`, "")
	s.shows(&scenario, "getfacl -c work/it && getcap work/it && stat -c %U work/it && cat work/it",
		"user::rwx user:bin:rw- group::r-- group:4242:r-x mask::rwx other::--- work/it cap_net_bind_service,cap_bpf=ep daemon one")
	scenario.Drifts = map[string]moduletest.Drift{
		"content":      s.drift("echo two > work/it", "content", "capabilities"),
		"owner":        s.drift("chown bin work/it", "owner", "capabilities"),
		"mode":         s.drift("chmod g-r work/it", "mode", "acl"),
		"acl":          s.drift("setfacl -m u:sys:r work/it"),
		"capabilities": s.drift("setcap cap_net_raw=i work/it"),
	}
	moduletest.Run(scenario)
	s.driver("file").Converge("{path: work/it, acl: [], capabilities: []}")
	testbed.Equal(t, "with empty lists", scenario.Observe(), "user::rwx group::r-- other::--- daemon one")
}

func testFolderAttributesConform(t *testing.T) {
	s := newSite(t)
	scenario := s.scenario("directory", `mode: 2750, recurse: true, file_mode: o=, recursive: true, acl: [g:adm:rwX, d:g:adm:rwX, "default:other::---"]`, "")
	const folder = "user::rwx group::r-x group:adm:rwx mask::rwx other::--- default:user::rwx default:group::r-x default:group:adm:rwx default:mask::rwx default:other::---"
	s.shows(&scenario, "getfacl -c work/it", folder)
	scenario.Inert = []string{"recursive", "recurse", "file_mode"}
	scenario.Drifts = map[string]moduletest.Drift{"mode": s.drift("chmod o+r work/it"), "acl": s.drift("setfacl -k work/it")}
	moduletest.Run(scenario)

	// What a program makes in the folder inherits the entries, and is no drift. What is moved in is.
	s.sh("touch work/it/made; mkdir work/it/sub")
	scenario.RequireEmpty(scenario.Spec, "after a program has made a file and a folder")
	s.sh("touch moved; mv moved work/it/sub")
	testbed.Same(t, "the changes", moduletest.Paths(scenario.Converge(scenario.Spec)), "./sub/moved mode", "./sub/moved acl")
	testbed.Equal(t, "the file", s.sh("getfacl -c work/it/sub/moved"), "user::rw- group::r-- group:adm:rw- mask::rw- other::---")
}

func testAttributesAreUndone(t *testing.T) {
	s := newSite(t)
	const show = "getfacl -c work work/a work/b; getcap work/a work/b; cat work/a"
	before := s.sh("echo old > work/a; touch work/b; setfacl -m u:sys:rw,m::r work/a; setcap cap_kill=p work/b; " + show)
	s.write("trueup.yaml", `resources:
  a: {file: {path: work/a, content: new, acl: [], capabilities: cap_net_raw}}
  b: {file: {path: work/b, acl: "user:bin:r", capabilities: []}}
  work: {directory: {path: work, acl: "default:user:bin:r"}}`, 0o644)
	after := s.sh("trueup apply >&2; " + show)
	testbed.Equal(t, "after the undo", s.sh("trueup undo >&2; "+show), before)
	testbed.Equal(t, "after the undo of that", s.sh("trueup undo 2 >&2; "+show), after)
	refused := s.sh("trueup ensure file path=work/b acl=user:sys:r >&2; setfacl -m u:games:r work/b; ! trueup undo")
	testbed.Equal(t, "an undo over another's change is refused", strings.Contains(refused, "has changed since that run"), true)
}

func testAttributesOfPendingWork(t *testing.T) {
	s := newSite(t)
	testbed.Must(t, os.Chmod(s.dir, 0o755))
	s.write("trueup.yaml", `resources:
  file: {file: {path: work/it, mode: 0600, acl: "user:newcomer:r", capabilities: cap_net_raw}}
  edit: {line: {path: work/it, line: b}}
  user: {user: {name: newcomer}}`, 0o644)
	testbed.Equal(t, "the plan", s.sh("trueup plan | tee /dev/stderr | grep -e acl -e mode -e capab"), "+ mode: 0600 + acl: user:newcomer:r-- + capabilities: cap_net_raw=ep")
	s.sh("trueup plan --out plan >&2; trueup apply --plan plan >&2; trueup plan --detailed-exitcode >&2")
	testbed.Equal(t, "the file", s.sh("getfacl -c work/it; getcap work/it"), "user::rw- user:newcomer:r-- group::--- mask::r-- other::--- work/it cap_net_raw=ep")
}
