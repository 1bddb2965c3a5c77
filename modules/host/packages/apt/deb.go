package apt

import (
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// listing is what a package's file holds.
type listing struct {
	Files []packages.File `json:"files"`
	// Control holds its scripts and lists, by name.
	Control map[string][]byte `json:"control"`
}

func listingPath(deb string) string { return deb + ".json" }

// listingOf reads a package's file, once.
func listingOf(deb string) (listing, error) {
	known := cache.Get[listing](listingPath(deb))
	if known.Control != nil {
		return known, nil
	}
	control, err := readControl(deb)
	if err != nil {
		return listing{}, err
	}
	files, err := readFiles(deb, strings.Split(string(control["conffiles"]), "\n"))
	if err != nil {
		return listing{}, err
	}
	known = listing{Files: files, Control: control}
	_ = cache.Put(listingPath(deb), known) // It only saves time.
	return known, nil
}

func readControl(deb string) (map[string][]byte, error) {
	archive, err := unpack.OpenControl(deb)
	if err != nil {
		return nil, err
	}
	control := map[string][]byte{}
	return control, archive.Each(func(entry unpack.Entry) (err error) {
		if entry.Name == "conffiles" || slices.Contains(installScripts, entry.Name) {
			control[entry.Name], err = io.ReadAll(io.LimitReader(archive, tool.MaxFileSize))
		}
		return err
	})
}

func readFiles(deb string, conffiles []string) ([]packages.File, error) {
	archive, err := unpack.Open(deb)
	if err != nil {
		return nil, err
	}
	var files []packages.File
	contents := map[string]*content.Content{}
	number := 0
	err = archive.Each(func(entry unpack.Entry) (err error) {
		number++
		file := packages.File{Path: "/" + entry.Name, Node: packages.NodeOf(entry)}
		file.Config = slices.Contains(conffiles, file.Path)
		switch {
		case entry.Name == ".":
			return nil
		case entry.SameAs != "":
			file.Node.Content = contents[entry.SameAs]
		case file.Node.Type == hostfs.File:
			inArchive := content.Content{Archive: &content.Content{File: deb}, Entry: number, Shipped: true}
			file.Node.Content, err = packages.ReadContent(archive, inArchive, file.Config || packages.IsSettings(file.Path))
			contents[entry.Name] = file.Node.Content
		}
		files = append(files, file)
		return err
	})
	return files, err
}
