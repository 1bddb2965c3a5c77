package locale

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// archiveOf is an archive that has only its index.
func archiveOf(names []string) string {
	header := archiveHeader{Magic: 0xde020109, NamesOffset: 32, NamesSize: uint32(len(names))}
	header.StringsOffset = 32 + 12*header.NamesSize
	var slots []archiveSlot
	var texts []byte
	for _, name := range names {
		slots = append(slots, archiveSlot{Name: header.StringsOffset + uint32(len(texts)), Record: 1})
		texts = append(texts, name+"\x00"...)
	}
	header.StringsUsed = uint32(len(texts))
	head := testbed.Sure(binary.Append(nil, binary.NativeEndian, header))
	table := testbed.Sure(binary.Append(nil, binary.NativeEndian, slots))
	return string(bytes.Join([][]byte{head, table, texts}, nil))
}

// setUp gives a machine of Red Hat's family, which has the sources of locales and no list of them.
func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	for _, file := range []string{"locales/en_US", "locales/en_IN", "charmaps/UTF-8.gz"} {
		m.Write(systemDir+"/"+file, "")
	}
	var archived []string
	m.Install("localedef", func(command proc.Command, _ io.Writer) error {
		args := command.Argv[1:]
		if args[0] == "--delete-from-archive" {
			archived = slices.DeleteFunc(archived, func(name string) bool { return slices.Contains(args, name) })
		} else {
			archived = append(archived, recipe{Name: args[5], Charset: args[4]}.names()...)
		}
		m.Write(archiveFile, archiveOf(archived))
		return nil
	})
	return m, m.Driver(Kind(m.System))
}

func setUpDebian(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m, d := setUp(t)
	m.Write("/etc/debian_version", "12")
	m.Write(generator, "")
	m.Write(systemDir+"/SUPPORTED", "en_IN UTF-8\nen_US.UTF-8 UTF-8\n")
	m.Write(listFile, "# Locales\n# en_US.UTF-8 UTF-8")
	return m, d
}

func TestLocaleConforms(t *testing.T) {
	m, d := setUpDebian(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: en_US.utf8}",
		Absent:  "{name: en_US.UTF-8, state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(listFile), "# Locales\nen_US.UTF-8 UTF-8") },
		Drifts: map[string]moduletest.Drift{
			"name": m.Drift("localedef --delete-from-archive en_US.utf8", "generated"),
		},
		Break:  m.Unreadable(listFile),
		Export: []string{},
	})
}

func TestOneRecipeGivesTwoNames(t *testing.T) {
	_, d := setUpDebian(t)
	d.After(d.Plans("{name: en_IN.UTF-8}", "create: generated + en_IN.UTF-8; listed + en_IN UTF-8").Effects...)
	d.Plans("{name: en_IN}", "none")
}

func TestTheDefaultKeepsTheRestOfItsFile(t *testing.T) {
	m, d := setUpDebian(t)
	m.Write(debianSettings, "#LANG=C\r\nexport LANG=\"de_DE\" # ours\r\nLC_ALL=C")
	plan := d.Converge("{name: en_US.utf8, default: true}")
	testbed.Equal(t, "the file", m.Read(debianSettings), "#LANG=C\r\nexport LANG=\"en_US.UTF-8\" # ours\r\nLC_ALL=C")
	testbed.Equal(t, "the notice", plan.Notice, "/etc/default/locale also sets LC_ALL to C, which overrides the default")
	d.PlanFails("{name: en_US.UTF-8, state: absent}", "is the default")
}

func TestRedHatTakesALangpackOrElseLocaledef(t *testing.T) {
	m, d := setUp(t)
	m.Write(compiledDir+"/de_DE.utf8/LC_CTYPE", "")
	d.Applies("{name: de_DE.UTF-8, default: true}", "update: default + de_DE.UTF-8")
	testbed.Equal(t, "the settings", m.Read(systemdSettings), "LANG=de_DE.UTF-8\n")
	d.PlanFails("{name: de_DE.UTF-8, state: absent}", "ready-made")
	d.PlanFails("{name: fr_FR.UTF-8}", "glibc-langpack-fr")
	d.PlanFails("{name: en_US.KOI9}", "no character set")
	d.Applies("{name: en_US.utf8}", "create: generated + en_US.utf8")
	testbed.Same(t, "the programs", m.Calls(), "localedef -c -i en_US -f UTF-8 en_US.UTF-8")
}

func TestALocaleThatFailsIsNotListed(t *testing.T) {
	m, d := setUpDebian(t)
	m.Failing("localedef")()
	d.ApplyFails("{name: en_US.UTF-8, default: true}", "it is broken")
	testbed.Equal(t, "the files", m.Read(listFile)+m.Read(debianSettings), "# Locales\n# en_US.UTF-8 UTF-8")
	d.Checks([]hosttest.CheckCase{{Spec: "{name: sr_RS.UTF-8@latin}"}, {Spec: "{name: ../x}", Field: "name"}, {Spec: "{name: en_US UTF-8}", Field: "name"}})
}
