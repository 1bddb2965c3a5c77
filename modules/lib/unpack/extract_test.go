package unpack_test

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/unpack"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestExtractStaysInsideAndWithinItsLimits(t *testing.T) {
	for want, headers := range map[string][]tar.Header{
		"would land outside": {{Name: "../evil"}},
		"leads outside":      {{Name: "l", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "l/evil"}},
		"escapes":            {{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "."}, {Name: "a/b", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "b/evil"}},
		"more than 1 MiB":    {{Name: "a", Size: 1 << 19}, {Name: "b", Size: 1<<19 + 1}},
		"more than 3":        {{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, header := range headers {
			_ = w.WriteHeader(&header) // Close reports it
			_, _ = w.Write(make([]byte, header.Size))
		}
		dir := t.TempDir()
		if w.Close() != nil || os.WriteFile(dir+"/a.tar", archive.Bytes(), 0o600) != nil || os.Mkdir(dir+"/in", 0o700) != nil {
			t.Fatal("cannot make the archive")
		}
		err := unpack.Extract(dir+"/a.tar", dir+"/in", unpack.Limits{Bytes: 1 << 20, Entries: 3})
		if _, outside := os.Lstat(dir + "/evil"); err == nil || !strings.Contains(err.Error(), want) || outside == nil {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExtractFollowsLinksToSeeWhereTheyLead(t *testing.T) {
	extract := func(links ...[2]string) error {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, link := range links {
			testbed.Must(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link[0], Linkname: link[1]}))
		}
		testbed.Must(t, w.Close())
		path := t.TempDir() + "/a.tar"
		testbed.Write(t, path, archive.String(), 0o600)
		return unpack.Extract(path, t.TempDir(), unpack.Limits{Bytes: 1 << 20, Entries: 10})
	}
	here := [2]string{"here", "."}
	for title, err := range map[string]error{
		"a link that is made through another":   extract(here, [2]string{"here/up", ".."}),
		"a target that passes through another":  extract(here, [2]string{"up", "here/.."}),
		"the same, with the other made last":    extract([2]string{"up", "here/.."}, here),
		"the same, to a file that is not there": extract(here, [2]string{"up", "here/../missing"}),
	} {
		if err == nil || !strings.Contains(err.Error(), "leads outside the folder") {
			t.Errorf("%s gives %v", title, err)
		}
	}
	testbed.Must(t, extract(here, [2]string{"dangling", "here/missing"}, [2]string{"loop", "loop"}))
}
