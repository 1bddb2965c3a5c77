package packages

import "strings"

// Inventory is what is on the system.
type Inventory struct {
	// Packages holds them by name. The name of a package of a foreign architecture ends in ":ARCH".
	Packages map[string]Package
	// NativeArchs are the architectures that are left out of a name.
	NativeArchs []string
}

// Package is one that is wholly or partly on the system. The zero Package is one that is not.
type Package struct {
	Version string `json:"version"`
	// Broken is the state of one whose installation or removal did not finish.
	Broken string `json:"broken,omitempty"`
	// ConfigOnly is set if only its configuration files are left.
	ConfigOnly bool     `json:"residue,omitzero"`
	Held       bool     `json:"held,omitzero"`
	Provides   []string `json:"provides,omitempty"`
}

// present reports whether the package is installed and whole.
func (p Package) present() bool {
	return p.Version != "" && p.Broken == "" && !p.ConfigOnly
}

// WithoutArch gives a name without the ":ARCH" at its end.
func WithoutArch(name string) string {
	bare, _, _ := strings.Cut(name, ":")
	return bare
}

// canonical gives a name as the inventory spells it.
func (inv *Inventory) canonical(name string) string {
	bare, arch, _ := strings.Cut(name, ":")
	for _, native := range inv.NativeArchs {
		if arch == native {
			return bare
		}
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
