package git

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// replacingUnedited runs a checkout that replaces the changed files. git would refuse to replace one that only looks
// modified, and --force would overwrite real work too, so those are removed first.
// They come back if the checkout fails, and keep their modes either way.
func (c *checkout) replacingUnedited(ctx context.Context, unedited uneditedFiles, changed []string, checkOut func() error) error {
	var removed []string
	modes := map[string]fs.FileMode{}
	for _, name := range changed {
		file, isUnedited := unedited[name]
		if isUnedited {
			removed = append(removed, name)
		}
		if file.otherMode {
			modes[name] = file.mode
		}
	}
	err := c.runOnFiles(ctx, removed, "rm", "-f", "--")
	if err == nil {
		err = checkOut()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), modules.ReadLimit)
	defer cancel()
	if err != nil && removed != nil {
		// If this fails too, the checkout's failure is still the one to tell.
		_, _ = c.runWithInput(ctx, joinNul(removed), "checkout-index", "--quiet", "-z", "--stdin")
	}
	modesErr := c.setModes(ctx, modes)
	return cmp.Or(err, modesErr)
}

// setModes gives modes to those of some paths that are regular files.
func (c *checkout) setModes(ctx context.Context, modes map[string]fs.FileMode) error {
	byMode := map[fs.FileMode][]string{}
	for name, mode := range modes {
		info, err := os.Lstat(c.path + "/" + name)
		if err == nil && info.Mode().IsRegular() && info.Mode().Perm() != mode {
			byMode[mode] = append(byMode[mode], name)
		}
	}
	for mode, names := range byMode {
		if err := c.runOnFiles(ctx, names, "chmod", "--", fmt.Sprintf("%o", mode)); err != nil {
			return err
		}
	}
	return nil
}

func isAttributesFile(name string) bool { return path.Base(name) == ".gitattributes" }

// indexEntries gives "MODE BLOB STAGE" for each regular file, less those whose changes git has been told to overlook.
func (c *checkout) indexEntries(ctx context.Context) (map[string]string, error) {
	lines, err := c.list(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return nil, err
	}
	entries := map[string]string{}
	for _, line := range lines {
		taggedEntry, name, _ := strings.Cut(line, "\t")
		entry, isWatched := strings.CutPrefix(taggedEntry, "H ")
		isRegular := strings.HasPrefix(entry, "100")
		if isWatched && isRegular {
			entries[name] = entry
		}
	}
	return entries, nil
}

// conversions gives, for each of the indexEntries, the attributes that decide its bytes in the work tree.
func (c *checkout) conversions(ctx context.Context) (map[string]string, error) {
	entries, err := c.indexEntries(ctx)
	if err != nil {
		return nil, err
	}
	names := joinNul(slices.Collect(maps.Keys(entries)))
	out, err := c.runWithInput(ctx, names,
		"check-attr", "-z", "--stdin", "text", "crlf", "eol", "ident", "filter", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	// Each answer is a path, an attribute and its value.
	attributes := map[string]string{}
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(answer) == 3 {
			attributes[answer[0]] += answer[2] + " "
		}
	}
	return attributes, nil
}

// convertAgain writes the files whose conversions are no longer those of before, as a new clone would have them.
// It spares the edited ones.
func (c *checkout) convertAgain(ctx context.Context, before map[string]string, edited []string) error {
	now, err := c.conversions(ctx)
	if err != nil {
		return err
	}
	entries, err := c.indexEntries(ctx)
	if err != nil {
		return err
	}
	var names, indexLines []string
	modes := map[string]fs.FileMode{}
	for name, entry := range entries {
		convertsOtherwise := before[name] != "" && before[name] != now[name]
		if !convertsOtherwise || slices.Contains(edited, name) {
			continue
		}
		names = append(names, name)
		indexLines = append(indexLines, entry+"\t"+name)
		info, err := os.Lstat(c.path + "/" + name)
		if err == nil {
			modes[name] = info.Mode().Perm()
		}
	}
	if names == nil {
		return nil
	}
	// git writes a file again only once the index has forgotten its size and time.
	if _, err := c.runWithInput(ctx, joinNul(indexLines), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := c.runWithInput(ctx, joinNul(names), "checkout-index", "--force", "--index", "-z", "--stdin"); err != nil {
		return err
	}
	return c.setModes(ctx, modes)
}
