package packages

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Inventory is what is on the system.
type Inventory struct {
	// Packages holds them by name. The name of a package of a foreign architecture ends in ":ARCH".
	Packages map[string]Package
	// NativeArchs are the architectures that are left out of a name.
	NativeArchs []string
	// DottedArchs are those that a declared name may also have after a dot, as in glibc.i686.
	DottedArchs []string
}

// Package is one that is wholly or partly on the system. The zero Package is one that is not.
type Package struct {
	Version string `json:"version"`
	Arch    string `json:"arch,omitempty"`
	// Others are the versions that are installed beside Version.
	Others []string `json:"others,omitempty"`
	// Broken is the state of one whose installation or removal did not finish.
	Broken string `json:"broken,omitempty"`
	// ConfigOnly is set if only its configuration files are left.
	ConfigOnly bool     `json:"residue,omitzero"`
	Held       bool     `json:"held,omitzero"`
	Provides   []string `json:"provides,omitempty"`
	// Automatic is set if it came only as a dependency. Manager.Installed leaves that to readMarks.
	Automatic bool `json:"automatic,omitzero"`
}

// present reports whether the package is installed and whole.
func (p Package) present() bool {
	return p.Version != "" && p.Broken == "" && !p.ConfigOnly
}

// Versions lists all that are installed.
func (p Package) Versions() []string {
	if p.Version == "" {
		return nil
	}
	return append(slices.Clone(p.Others), p.Version)
}

func (p Package) hasSameVersions(other Package) bool {
	return slices.Equal(tool.SortedSet(p.Versions()), tool.SortedSet(other.Versions()))
}

// isCapability reports whether a name is one that packages can only provide, such as perl(Foo::Bar).
func isCapability(name string) bool { return strings.Contains(name, "(") }

// cutArch splits a name at the colon before its architecture. The colons of a capability are its own.
func cutArch(name string) (bare, arch string) {
	if isCapability(name) {
		return name, ""
	}
	bare, arch, _ = strings.Cut(name, ":")
	return bare, arch
}

// WithoutArch gives a name without the ":ARCH" at its end.
func WithoutArch(name string) string {
	bare, _ := cutArch(name)
	return bare
}

// canonical gives a name as the inventory spells it.
func (inv *Inventory) canonical(name string) string {
	stem, suffix, _ := strings.CutLast(name, ".")
	if slices.Contains(inv.DottedArchs, suffix) {
		name = stem + ":" + suffix
	}
	bare, arch := cutArch(name)
	if slices.Contains(inv.NativeArchs, arch) {
		return bare
	}
	return name
}

// providers lists, by virtual name, the installed packages that provide it.
func (inv *Inventory) providers() map[string][]string {
	byVirtual := map[string][]string{}
	for name, p := range inv.Packages {
		if !p.present() {
			continue
		}
		for _, virtual := range p.Provides {
			byVirtual[virtual] = append(byVirtual[virtual], name)
		}
	}
	return byVirtual
}
