package files_test

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestNoArchiveEntryLandsOutside(t *testing.T) {
	for name, headers := range map[string][]tar.Header{
		"dots":      {{Name: "ok"}, {Name: "a/../../evil"}},
		"absolute":  {{Name: "/evil"}},
		"link":      {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "l/evil"}},
		"hard link": {{Name: "l", Typeflag: tar.TypeLink, Linkname: "../evil"}},
		"device":    {{Name: "d", Typeflag: tar.TypeChar}},
		"planted":   {{Name: "planted/evil"}},
	} {
		s := newSite(t)
		testbed.Must(t, os.Symlink("..", s.path("work/planted")))
		s.write("a.tar", tarOf(t, headers...), 0o644)
		if plan := s.driver("archive").Plan("{source: a.tar, path: work}"); plan.Error == nil {
			t.Errorf("%s: the plan is %s %s", name, plan.Action, modules.JSON(plan.Changes))
		}
	}
}

func TestADownloadIsCheckedAndMadeOnce(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write([]byte(r.URL.Path))
	}))
	defer server.Close()
	s := newSite(t)
	d := s.driver("file")
	spec := func(name, path, content string) string {
		return fmt.Sprintf(`{path: work/%s, source: "%s%s?token=hush", sha256: %x}`, name, server.URL, path, sha256.Sum256([]byte(content)))
	}
	if plan := d.Plan(spec("a", "/one", "/one")); plan.Action != modules.Create || requests.Load() != 0 {
		t.Fatalf("the plan is %s after %d requests", plan.Action, requests.Load())
	}
	d.Converge(spec("a", "/one", "/one"))
	d.Converge(spec("b", "/one", "/one"))
	if got := testbed.Read(t, s.path("work/b")); got != "/one" || requests.Load() != 2 {
		t.Fatalf("the file holds %q after %d requests; want one failed request and one good", got, requests.Load())
	}
	before, wrong := testbed.Tree(t, s.path("work")), spec("a", "/two", "something else")
	failure := d.Apply(wrong, d.Plan(wrong)).Error
	if failure == nil || !failure.Untouched || !strings.Contains(failure.Message, "not the declared") || strings.Contains(failure.Message, "hush") {
		t.Fatalf("a wrong checksum gives %+v", failure)
	}
	if after := testbed.Tree(t, s.path("work")); after != before {
		t.Fatalf("a wrong checksum leaves\n%s", after)
	}
}

func TestAFileThatChangesAfterItsPlanIsNotOverwritten(t *testing.T) {
	s := newSite(t)
	s.write("work/it", "a\n", 0o644)
	d, spec := s.driver("line"), "{path: work/it, line: b}"
	plan := d.Plan(spec)
	s.write("work/it", "a\nsomeone else's\n", 0o644)
	if failure := d.Apply(spec, plan).Error; failure == nil || !failure.Stale || !failure.Untouched {
		t.Fatalf("the apply gives %+v", failure)
	}
	d.Converge(spec)
	if tree := testbed.Tree(t, s.path("work")); !strings.HasSuffix(tree, `"a\nsomeone else's\nb\n"`+"\n") || strings.Count(tree, "\n") != 1 {
		t.Fatal(tree)
	}
}

func TestAPendingOwnerGivesAnOrdinaryPlan(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	d, spec := newSite(t).driver("file"), "{path: work/it, owner: not-yet}"
	if plan := d.Plan(spec); plan.Error == nil || plan.Error.Missing != "user:not-yet" {
		t.Fatalf("an owner that nobody declares gives %+v", plan)
	}
	d.Env.Pending = d.Env.Pending.Layer()
	d.Env.Pending.Add([]modules.Effect{{Key: "user:not-yet"}})
	if plan := d.Plan(spec); plan.Error != nil || plan.Action != modules.Create {
		t.Fatalf("a pending owner gives %+v", plan)
	}
}
