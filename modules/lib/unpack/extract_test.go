package unpack_test

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/unpack"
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
