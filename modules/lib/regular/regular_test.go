package regular_test

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/regular"
)

func TestOnlyRegularFilesAreRead(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		syscall.Mkfifo(dir+"/fifo", 0o600),
		os.Symlink("/dev/zero", dir+"/device"),
		os.WriteFile(dir+"/file", []byte("text"), 0o600),
		os.Symlink("file", dir+"/link"),
		os.WriteFile(dir+"/large", make([]byte, 1<<20+1), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"fifo": regular.ErrNotRegular, "device": regular.ErrNotRegular, ".": regular.ErrNotRegular, "missing": fs.ErrNotExist} {
		if _, err := regular.Read(dir+"/"+name, 1<<20); !errors.Is(err, want) {
			t.Errorf("%s gives %v; want %v", name, err, want)
		}
	}
	for path, want := range map[string]string{dir + "/link": "text", os.DevNull: ""} {
		if data, err := regular.Read(path, 1<<20); err != nil || string(data) != want {
			t.Errorf("%s gives %q and %v; want %q", path, data, err, want)
		}
	}
	if _, err := regular.Read(dir+"/large", 1<<20); !errors.Is(err, regular.ErrTooLarge) {
		t.Errorf("a large file gives %v", err)
	}
}
