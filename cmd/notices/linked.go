package main

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// goItself stands as the path of the runtime and the standard library.
const goItself = "Go"

// module is one that the program links, or Go itself.
type module struct {
	path, version, dir string
	// linked holds the folders, from dir, of its linked packages and of the files that they embed.
	linked []string
}

// source says where the module's code can be had.
func (m *module) source() string {
	if m.path == goItself {
		return "https://go.dev/dl/" + m.version + ".src.tar.gz"
	}
	return "go mod download " + m.path + "@" + m.version
}

// link records a package of the module.
func (m *module) link(p listedPackage) error {
	dir, err := filepath.Rel(m.dir, p.Dir)
	if err != nil {
		return err
	}
	m.linked = append(m.linked, dir)
	for _, file := range p.EmbedFiles {
		m.linked = append(m.linked, filepath.Join(dir, filepath.Dir(file)))
	}
	return nil
}

// listedPackage and listedModule are as `go list` prints them. A package of Go itself has no module.
type (
	listedPackage struct {
		Dir        string
		EmbedFiles []string
		Module     *listedModule
	}
	listedModule struct {
		Path, Version, Dir string
		Main               bool
		Replace            *listedModule
	}
)

// linkedModules gives Go and then the modules in the order of their paths, without the program's own.
func linkedModules(platform, program string) ([]*module, error) {
	settings, err := goCommand(platform, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(settings)), "\n")
	toolchain := &listedModule{Path: goItself, Version: version, Dir: root}
	packages, err := linkedPackages(platform, program)
	if err != nil {
		return nil, err
	}
	modules := map[string]*module{}
	for _, p := range packages {
		required := cmp.Or(p.Module, toolchain)
		if required.Main {
			continue
		}
		used := cmp.Or(required.Replace, required)
		if used.Version == "" {
			return nil, fmt.Errorf("%s is replaced by the folder %s, so a release cannot say where its source is; require a published version", required.Path, used.Path)
		}
		key := used.Path + " " + used.Version
		if modules[key] == nil {
			modules[key] = &module{path: used.Path, version: used.Version, dir: used.Dir}
		}
		if err := modules[key].link(p); err != nil {
			return nil, err
		}
	}
	// A module's path starts with a host name in lower case, so Go comes first.
	var sorted []*module
	for _, key := range slices.Sorted(maps.Keys(modules)) {
		sorted = append(sorted, modules[key])
	}
	return sorted, nil
}

func linkedPackages(platform, program string) ([]listedPackage, error) {
	listing, err := goCommand(platform, "list", "-buildvcs=false", "-deps", "-json=Dir,EmbedFiles,Module", program)
	if err != nil {
		return nil, err
	}
	var packages []listedPackage
	decoder := jsontext.NewDecoder(bytes.NewReader(listing))
	for {
		var p listedPackage
		err := json.UnmarshalDecode(decoder, &p)
		if errors.Is(err, io.EOF) {
			return packages, nil
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read what `go list` printed: %w", err)
		}
		packages = append(packages, p)
	}
}

// goCommand runs go as a release's build for the platform does.
func goCommand(platform string, args ...string) ([]byte, error) {
	system, arch, _ := strings.Cut(platform, "/")
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}
