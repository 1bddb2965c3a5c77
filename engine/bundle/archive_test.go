package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func file(path string) pack.Entry {
	return pack.Entry{Path: path, Mode: 0o644, Size: 1, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("x")))}
}

// archiveOf makes an archive without the checks of Write. Every file holds an x.
func archiveOf(t *testing.T, version int, entries ...pack.Entry) string {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	add := func(e pack.Entry, text []byte) {
		e.Size = int64(len(text))
		testbed.Must(t, archive.WriteHeader(header(e)))
		_, err := archive.Write(text)
		testbed.Must(t, err)
	}
	entries = append(entries, file("trueup.yaml"))
	add(pack.Entry{Path: indexName}, modules.JSON(Index{version, []string{"trueup.yaml"}, entries}))
	for _, e := range entries {
		add(e, []byte("x")[:min(e.Size, 1)])
	}
	testbed.Must(t, errors.Join(archive.Close(), zipped.Close()))
	path := t.TempDir() + "/bundle"
	testbed.Write(t, path, data.String(), 0o600)
	return path
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	top := t.TempDir()
	testbed.Must(t, errors.Join(os.Mkdir(top+"/in", 0o700), os.Symlink("..", top+"/in/planted")))
	for _, c := range []struct {
		want    string
		entries []pack.Entry
	}{
		{"outside", []pack.Entry{file("../escaped")}},
		{"outside", []pack.Entry{file(top + "/escaped")}},
		{"outside", []pack.Entry{{Path: "up", Target: ".."}, file("up/escaped")}},
		{"outside", []pack.Entry{{Path: "up", Target: top}}},
		{"no folder", []pack.Entry{{Path: "a", Target: "."}, {Path: "b", Target: "a/.."}, file("b/escaped")}},
		{"planted", []pack.Entry{file("planted/escaped")}},
		{"limit", []pack.Entry{{Path: "huge", Size: 1 << 40}}},
		{"changed", []pack.Entry{{Path: "wrong", Size: 1, SHA256: "0"}}},
	} {
		_, err := Unpack(t.Context(), archiveOf(t, format, c.entries...), top+"/in")
		if beside, _ := os.ReadDir(top); err == nil || !strings.Contains(err.Error(), c.want) || len(beside) != 1 {
			t.Errorf("%v: the error is %v, and the parent holds %v", c.entries, err, beside)
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	if _, err := Unpack(t.Context(), archiveOf(t, format+1), t.TempDir()); err == nil || !strings.Contains(err.Error(), "newer trueup") {
		t.Error(err)
	}
}

// The fixture is never made again: registries hold bundles like it.
func TestFormat1StillOpens(t *testing.T) {
	const fixture = "../../testdata/formats/bundle-1/"
	layer, err := layerOf([]byte(testbed.Read(t, fixture+"manifest.json")))
	testbed.Must(t, err)
	dir := t.TempDir()
	index, err := Unpack(t.Context(), fixture+layer.Digest.Hex, dir)
	testbed.Must(t, err)
	private, err := os.Stat(dir + "/tree/private")
	testbed.Must(t, err)
	if fmt.Sprint(index.Paths) != "[trueup.yaml]" || testbed.Read(t, dir+"/tree/link") != "hello\n" || private.Mode() != 0o600 {
		t.Errorf("the index is %+v, and the folder\n%s", index, testbed.Tree(t, dir))
	}
}
