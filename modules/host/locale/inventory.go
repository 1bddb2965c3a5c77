package locale

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

const (
	compiledDir = "/usr/lib/locale"
	archiveFile = compiledDir + "/locale-archive"
	listFile    = "/etc/locale.gen"
	// packListsDir is where Ubuntu's language packs add to listFile.
	packListsDir = "/var/lib/locales/supported.d"
	generator    = "/usr/sbin/locale-gen"
)

// inventory is what a host has of locales. Its keys are normal names.
type inventory struct {
	archived map[string]bool
	// list is the text of listFile, and listed what that generates. packed gives the pack's list that generates a locale.
	list   string
	listed map[string]recipe
	packed map[string]string
	// hasGenerator is set if upgrades make the archive anew from the lists.
	hasGenerator bool
	settings     []settings
}

func readInventory(ctx context.Context, view *tool.View) (*inventory, error) {
	all := &inventory{}
	var err error
	all.archived, err = readArchive(view.System)
	if err != nil {
		return nil, err
	}
	all.list, err = view.KnownText(ctx, listFile)
	if err != nil {
		return nil, err
	}
	all.packed, err = readPackLists(ctx, view)
	if err != nil {
		return nil, err
	}
	all.hasGenerator, err = view.Exists(generator)
	if err != nil {
		return nil, err
	}
	all.listed = recipesIn(all.list)
	all.settings, err = readSettings(ctx, view)
	return all, err
}

// chosen names the default locale and those of listFile, each once.
func (all *inventory) chosen() []string {
	var names []string
	for _, r := range all.listed {
		names = append(names, r.Name)
	}
	for _, s := range all.settings {
		lang := s.lang()
		isNamed := slices.ContainsFunc(names, func(name string) bool { return normal(name) == normal(lang) })
		if lang != "" && !isNamed {
			names = append(names, lang)
		}
	}
	return tool.SortedSet(names)
}

// recipesIn gives, for each name that a list generates, the first recipe that does.
func recipesIn(text string) map[string]recipe {
	recipes := map[string]recipe{}
	lines := tool.SplitLines(text)
	for i := lines.Len() - 1; i >= 0; i-- {
		r, ok := parseRecipe(lines.At(i))
		if !ok {
			continue
		}
		for _, name := range r.names() {
			recipes[name] = r
		}
	}
	return recipes
}

func readPackLists(ctx context.Context, view *tool.View) (map[string]string, error) {
	files, err := view.Names(packListsDir)
	if err != nil {
		return nil, err
	}
	packed := map[string]string{}
	for _, file := range files {
		text, err := view.KnownText(ctx, packListsDir+"/"+file)
		if err != nil {
			return nil, err
		}
		for name := range recipesIn(text) {
			packed[name] = packListsDir + "/" + file
		}
	}
	return packed, nil
}

// archiveHeader starts the C library's archive of locales.
type archiveHeader struct {
	Magic, Serial                           uint32
	NamesOffset, NamesUsed, NamesSize       uint32
	StringsOffset, StringsUsed, StringsSize uint32
}

// archiveSlot is a place in its hash table of names. One that is free, or was deleted, has no Record.
type archiveSlot struct{ Hash, Name, Record uint32 }

// readArchive gives the names in the archive. It reads only the index, since the whole may have 200 MB.
func readArchive(system *tool.System) (map[string]bool, error) {
	file, err := os.Open(system.Path(archiveFile))
	if err != nil {
		return nil, tool.IgnoreNotExist(err)
	}
	defer file.Close()
	const magic, mostEntries = 0xde020109, 1 << 20
	damaged := fmt.Errorf("%s is damaged; remove it, and the locales are generated again", archiveFile)
	var header archiveHeader
	err = binary.Read(file, binary.NativeEndian, &header)
	if err != nil || header.Magic != magic || max(header.NamesSize, header.StringsUsed) > mostEntries {
		return nil, damaged
	}
	slots := make([]archiveSlot, header.NamesSize)
	table := io.NewSectionReader(file, int64(header.NamesOffset), int64(binary.Size(slots)))
	if err := binary.Read(table, binary.NativeEndian, slots); err != nil {
		return nil, damaged
	}
	texts := make([]byte, header.StringsUsed)
	if _, err := file.ReadAt(texts, int64(header.StringsOffset)); err != nil {
		return nil, damaged
	}
	names := map[string]bool{}
	for _, slot := range slots {
		start := slot.Name - header.StringsOffset
		if slot.Record != 0 && start < header.StringsUsed {
			name, _, _ := bytes.Cut(texts[start:], []byte{0})
			names[string(name)] = true
		}
	}
	return names, nil
}
