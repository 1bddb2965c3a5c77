package dnf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
	"github.com/trueup-dev/trueup/modules/lib/unpack"
)

// The tags of a header that are read, by rpm's numbers.
const (
	tagName           = 1000
	tagVersion        = 1001
	tagRelease        = 1002
	tagEpoch          = 1003
	tagArch           = 1022
	tagPreIn          = 1023
	tagPostIn         = 1024
	tagFileDigests    = 1035
	tagFileFlags      = 1037
	tagFileUser       = 1039
	tagFileGroup      = 1040
	tagTriggers       = 1065
	tagPreInProgram   = 1085
	tagPostInProgram  = 1086
	tagTriggerProgram = 1092
	tagDirIndexes     = 1116
	tagBaseNames      = 1117
	tagDirNames       = 1118
	tagPreTrans       = 1151
	tagPostTrans      = 1152
	tagPreTransProg   = 1153
	tagPostTransProg  = 1154
)

// fileFlags are those that a package's author gives a file, such as %config.
type fileFlags uint32

const (
	configFile fileFlags = 1 << 0
	docFile    fileFlags = 1 << 1
	missingOK  fileFlags = 1 << 3
	noReplace  fileFlags = 1 << 4
	// A ghost belongs to the package, but is not shipped.
	ghostFile fileFlags = 1 << 6
)

func (f fileFlags) has(flag fileFlags) bool { return f&flag != 0 }

// manifest is what the header of a package says of its files and scripts.
type manifest struct {
	files map[string]fileEntry
	// scripts are those that run when it is installed, or for an installed one when it is removed.
	scripts []scriptlet
}

type fileEntry struct {
	flags fileFlags
	// digest is that of a regular file, in hex.
	digest       string
	owner, group string
}

// scriptlet is a program, and the text that it is given, if any.
type scriptlet struct {
	program, text string
}

func (m *manifest) addScript(program, text string) {
	if program != "" || text != "" {
		m.scripts = append(m.scripts, scriptlet{program: cmp.Or(program, "/bin/sh"), text: text})
	}
}

// at gives a value of a list that may be too short, in a package that is damaged.
func at[T any](list []T, i int) (value T) {
	if i < len(list) {
		value = list[i]
	}
	return value
}

func buildOf(header *unpack.RPMHeader) build {
	text := func(tag uint32) string { return at(header.Strings(tag), 0) }
	version := rpmversion.Version{
		Epoch:   fmt.Sprint(at(header.Numbers(tagEpoch), 0)),
		Version: text(tagVersion),
		Release: text(tagRelease),
	}
	return newBuild(text(tagName), version.String(), text(tagArch))
}

func manifestOf(header *unpack.RPMHeader) *manifest {
	m := &manifest{files: map[string]fileEntry{}}
	dirs := header.Strings(tagDirNames)
	dirIndexes := header.Numbers(tagDirIndexes)
	flags := header.Numbers(tagFileFlags)
	digests := header.Strings(tagFileDigests)
	owners := header.Strings(tagFileUser)
	groups := header.Strings(tagFileGroup)
	for i, name := range header.Strings(tagBaseNames) {
		dir := at(dirs, int(at(dirIndexes, i)))
		m.files[path.Join(dir, name)] = fileEntry{flags: fileFlags(at(flags, i)), digest: at(digests, i), owner: at(owners, i), group: at(groups, i)}
	}
	for _, tags := range [][2]uint32{
		{tagPreTransProg, tagPreTrans}, {tagPreInProgram, tagPreIn}, {tagPostInProgram, tagPostIn}, {tagPostTransProg, tagPostTrans},
	} {
		m.addScript(at(header.Strings(tags[0]), 0), at(header.Strings(tags[1]), 0))
	}
	triggerPrograms := header.Strings(tagTriggerProgram)
	for i, text := range header.Strings(tagTriggers) {
		m.addScript(at(triggerPrograms, i), text)
	}
	return m
}

// The separators of ASCII, which are in no name and no script.
const (
	betweenBuilds = "\x1d"
	betweenFields = "\x1e"
)

// installedFormat gives a build, two scripts with their programs, and then the flags, the digest and the path of each file.
const installedFormat = betweenBuilds + "%{NAME}" + betweenFields + "%{EVR}" + betweenFields + "%{ARCH}" + betweenFields +
	"%|PREUNPROG?{%{PREUNPROG}}|" + betweenFields + "%|PREUN?{%{PREUN}}|" + betweenFields +
	"%|POSTUNPROG?{%{POSTUNPROG}}|" + betweenFields + "%|POSTUN?{%{POSTUN}}|" +
	"[" + betweenFields + "%{FILEFLAGS}" + betweenFields + "%{FILEDIGESTS}" + betweenFields + "%{FILENAMES}]"

// installedManifests reads those of some builds from rpm's database.
func (m *Manager) installedManifests(ctx context.Context, builds []string) (map[build]*manifest, error) {
	const headFields, fileFields = 7, 3
	if builds == nil {
		return nil, nil
	}
	out, err := m.queryRPM(ctx, installedFormat, builds...)
	if err != nil {
		return nil, err
	}
	all := map[build]*manifest{}
	for _, text := range strings.Split(out, betweenBuilds)[1:] {
		fields := strings.Split(text, betweenFields)
		if len(fields) < headFields || (len(fields)-headFields)%fileFields != 0 {
			return nil, errors.New("rpm's list of the files of a package cannot be read")
		}
		found := &manifest{files: map[string]fileEntry{}}
		found.addScript(fields[3], fields[4])
		found.addScript(fields[5], fields[6])
		for file := range slices.Chunk(fields[headFields:], fileFields) {
			flags, err := strconv.ParseUint(file[0], 10, 32)
			if err != nil {
				return nil, err
			}
			found.files[file[2]] = fileEntry{flags: fileFlags(flags), digest: file[1]}
		}
		all[newBuild(fields[0], fields[1], fields[2])] = found
	}
	return all, nil
}
