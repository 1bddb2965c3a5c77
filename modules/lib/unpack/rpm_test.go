package unpack_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// smallRPM has the name "app", and an archive without compression.
func smallRPM() []byte {
	out := append([]byte("\xed\xab\xee\xdb"), make([]byte, 92)...)
	pad := func(to int) { out = append(out, make([]byte, -len(out)&(to-1))...) }
	header := func(tag uint32, text string) {
		for _, number := range []uint32{0x8eade801, 0, 1, uint32(len(text) + 1), tag, 6, 0, 1} {
			out = binary.BigEndian.AppendUint32(out, number)
		}
		out = append(out, text+"\x00"...)
	}
	entry := func(name string, inode, mode, links int, text string) {
		out = fmt.Appendf(out, "070701%08x%08x%016x%08x%08x%08x%032x%08x%08x%s\x00", inode, mode, 0, links, 0, len(text), 0, len(name)+1, 0, name)
		pad(4)
		out = append(out, text...)
		pad(4)
	}
	header(269, "a digest")
	pad(8)
	header(1000, "app")
	entry("./opt", 1, 0o40750, 2, "")
	entry("./opt/twin", 2, 0o100755, 2, "")
	entry("./opt/run", 2, 0o100755, 2, "hello")
	entry("./opt/link", 3, 0o120777, 1, "run")
	entry("TRAILER!!!", 0, 0, 1, "")
	return out
}

func listRPM(t *testing.T, data []byte) (path string, entries []string, err error) {
	path = filepath.Join(t.TempDir(), "app.rpm")
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	archive, err := unpack.Open(path)
	if err != nil {
		return path, nil, err
	}
	err = archive.Each(func(entry unpack.Entry) error {
		text, err := io.ReadAll(archive)
		entries = append(entries, fmt.Sprintf("%s %s %s|%s|%s", entry.Mode, entry.Name, text, entry.SameAs, entry.Target))
		return err
	})
	return path, entries, err
}

func TestAnRPMGivesItsHeaderAndEntries(t *testing.T) {
	path, entries, err := listRPM(t, smallRPM())
	want := []string{"drwxr-x--- opt ||", "-rwxr-xr-x opt/run hello||", "-rwxr-xr-x opt/twin |opt/run|", "Lrwxrwxrwx opt/link ||run"}
	if err != nil || !slices.Equal(entries, want) {
		t.Errorf("the entries are %q, with the error %v", entries, err)
	}
	header, err := unpack.ReadRPMHeader(path)
	if err != nil || !slices.Equal(header.Strings(1000), []string{"app"}) || header.Numbers(1000) != nil {
		t.Errorf("the header is %v, with the error %v", header, err)
	}
}

func TestADamagedRPMIsAnError(t *testing.T) {
	whole := smallRPM()
	damaged := [][]byte{bytes.Replace(whole, []byte("./opt/run"), []byte("../../run"), 1), bytes.Replace(whole, []byte("070701"), []byte("07070X"), 1)}
	for size := 4; size < len(whole); size += 3 {
		damaged = append(damaged, whole[:size])
	}
	for _, data := range damaged {
		_, entries, err := listRPM(t, data)
		if err == nil {
			t.Errorf("%d bytes give the entries %q", len(data), entries)
		}
	}
}
