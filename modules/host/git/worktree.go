package git

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// pastLookalikes runs a checkout that replaces the changed files. git would refuse to replace a lookalike, and --force
// would overwrite real work too, so those are removed first. They come back if the checkout fails, and keep their modes.
func (c *checkout) pastLookalikes(ctx context.Context, files lookalikes, changed []string, checkout func() error) error {
	var removed []string
	modes := map[string]fs.FileMode{}
	for _, name := range changed {
		file, isLookalike := files[name]
		if isLookalike {
			removed = append(removed, name)
		}
		if file.otherMode {
			modes[name] = file.mode
		}
	}
	err := c.onFiles(ctx, removed, "rm", "-f", "--")
	if err == nil {
		err = checkout()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), modules.ReadLimit)
	defer cancel()
	if err != nil && removed != nil {
		_, _ = c.feed(ctx, joinNul(removed), "checkout-index", "--quiet", "-z", "--stdin") // the checkout's failure is the one to tell
	}
	return cmp.Or(err, c.setModes(ctx, modes))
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
		if err := c.onFiles(ctx, names, "chmod", "--", fmt.Sprintf("%o", mode)); err != nil {
			return err
		}
	}
	return nil
}

func isAttributesFile(name string) bool { return path.Base(name) == ".gitattributes" }

// indexEntries gives "MODE BLOB STAGE" for each regular file, less those whose changes git has been told to overlook.
func (c *checkout) indexEntries(ctx context.Context) (map[string]string, error) {
	lines, err := c.list(ctx, "ls-files", "-z", "-v", "--stage")
	entries := map[string]string{}
	for _, line := range lines {
		entry, name, _ := strings.Cut(line, "\t")
		if strings.HasPrefix(entry, "H 100") {
			entries[name] = strings.TrimPrefix(entry, "H ")
		}
	}
	return entries, err
}

// conversions gives, for each of the indexEntries, the attributes that decide its bytes in the work tree.
func (c *checkout) conversions(ctx context.Context) (map[string]string, error) {
	entries, err := c.indexEntries(ctx)
	if err != nil {
		return nil, err
	}
	var names strings.Builder
	for name := range entries {
		names.WriteString(name + "\x00")
	}
	out, err := c.feed(ctx, names.String(), "check-attr", "-z", "--stdin", "text", "crlf", "eol", "ident", "filter", "working-tree-encoding")
	attributes := map[string]string{}
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(answer) == 3 {
			attributes[answer[0]] += answer[2] + " "
		}
	}
	return attributes, err
}

// convertAgain writes the files whose conversions are no longer those of before, as a new clone would have them. It spares the edited ones.
func (c *checkout) convertAgain(ctx context.Context, before map[string]string, edited []string) error {
	now, err := c.conversions(ctx)
	if err != nil {
		return err
	}
	entries, err := c.indexEntries(ctx)
	if err != nil {
		return err
	}
	var names, unread []string
	modes := map[string]fs.FileMode{}
	for name, entry := range entries {
		if before[name] == "" || before[name] == now[name] || slices.Contains(edited, name) {
			continue
		}
		names = append(names, name)
		unread = append(unread, entry+"\t"+name)
		if info, err := os.Lstat(c.path + "/" + name); err == nil {
			modes[name] = info.Mode().Perm()
		}
	}
	if names == nil {
		return nil
	}
	// git writes a file again only once the index has forgotten its size and time.
	if _, err := c.feed(ctx, joinNul(unread), "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	if _, err := c.feed(ctx, joinNul(names), "checkout-index", "--force", "--index", "-z", "--stdin"); err != nil {
		return err
	}
	return c.setModes(ctx, modes)
}
