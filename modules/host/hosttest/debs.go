package hosttest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// paths lists a package's files with the folders above them, each folder first.
func (d *Deb) paths() []string {
	all := map[string]bool{}
	for name := range d.Files {
		for ; name != "/"; name = path.Dir(name) {
			all[name] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

// conffiles is the text of the list of its configuration files.
func (d *Deb) conffiles() string {
	var list strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.Files)) {
		if strings.HasPrefix(name, "/etc/") {
			list.WriteString(name + "\n")
		}
	}
	return list.String()
}

// archive is a package's file, the same each time.
func (a *Apt) archive(deb *Deb) []byte {
	control := map[string]string{
		"/control":   "Package: " + deb.Name + "\nVersion: " + deb.Version + "\n",
		"/conffiles": deb.conffiles(),
	}
	if deb.Script != "" {
		control["/postinst"] = "#!/bin/sh\n" + deb.Script + "\n"
	}
	var file bytes.Buffer
	file.WriteString("!<arch>\n")
	addMember := func(name string, data []byte) {
		fmt.Fprintf(&file, "%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", name, 0, 0, 0, 100644, len(data), data)
	}
	addMember("debian-binary", []byte("2.0\n"))
	addMember("control.tar", a.tarOf(slices.Sorted(maps.Keys(control)), control))
	addMember("data.tar", a.tarOf(deb.paths(), deb.Files))
	return file.Bytes()
}

// tarOf packs some paths. One that has no text is a folder.
func (a *Apt) tarOf(paths []string, texts map[string]string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range paths {
		text, isFile := texts[name]
		header := &tar.Header{Name: "." + name + "/", Typeflag: tar.TypeDir, Mode: 0o755}
		if isFile {
			header = &tar.Header{Name: "." + name, Mode: 0o644, Size: int64(len(text))}
		}
		testbed.Must(a.machine.t, w.WriteHeader(header))
		_, err := w.Write([]byte(text))
		testbed.Must(a.machine.t, err)
	}
	testbed.Must(a.machine.t, w.Close())
	return packed.Bytes()
}

// download puts the file of each NAME=VERSION in a folder.
func (a *Apt) download(dir string, selectors []string) error {
	for _, selector := range selectors {
		name, version, _ := strings.Cut(selector, "=")
		deb := a.version(name, version)
		if deb == nil || a.isWithdrawn(deb) {
			return exitf(aptFailure, "E: Failed to fetch %s  404  Not Found", selector)
		}
		if err := os.WriteFile(filepath.Join(dir, name+"_"+version+"_all.deb"), a.archive(deb), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// unpack writes a package's files, and dpkg's lists of them.
func (a *Apt) unpack(deb *Deb) {
	if deb.Files == nil {
		return
	}
	for name, text := range deb.Files {
		a.machine.Write(name, text)
	}
	info := "/var/lib/dpkg/info/" + deb.Name
	a.machine.Write(info+".list", strings.Join(deb.paths(), "\n")+"\n")
	a.machine.Write(info+".conffiles", deb.conffiles())
}
