package eval

import "github.com/trueup-dev/trueup/schema/source"

// provisional is what it takes to put off defining the variables anew until a new layer makes a difference.
type provisional struct {
	redefine func()
	// asked holds the names that have been looked up since they were defined, and added those of the layers since.
	asked, added map[string]bool
	// sawAll is set once the keys have been listed.
	sawAll bool
}

// Provide makes sure that the variables are as redefine would make them now. That is called at once only if a value which has
// been worked out may have changed, and otherwise when an added name is looked up. So many layers cost no more than their size.
func (vars *Vars) Provide(redefine func()) {
	if vars.provisional == nil {
		redefine()
		vars.provisional = &provisional{redefine: redefine, asked: map[string]bool{}, added: map[string]bool{}}
	}
}

// NoteAdded is told the keys of a layer that the next Define will have.
func (vars *Vars) NoteAdded(keys source.Pairs) {
	p := vars.provisional
	if p == nil {
		return
	}
	for _, pair := range keys {
		name := pair.Key.Value
		if p.sawAll || p.asked[name] || source.NeedsScan(name) {
			vars.provisional = nil
			return
		}
		p.added[name] = true
	}
}

// own gives its own variable of a name, or nil.
func (vars *Vars) own(key string) *Variable {
	if vars.provisional != nil && vars.provisional.added[key] {
		vars.catchUp()
	}
	if vars.provisional != nil {
		vars.provisional.asked[key] = true
	}
	return vars.Own.Variable(key)
}

func (vars *Vars) catchUp() {
	redefine := vars.provisional.redefine
	vars.provisional = nil
	vars.Provide(redefine)
}
