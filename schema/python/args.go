package python

import "slices"

// Args are the arguments of a call. A function takes them one by one, in the order of its parameters.
type Args struct {
	Positional []any
	Keywords   []Keyword
}

// Keyword is an argument that is given by name.
type Keyword struct {
	Name  string
	Value any
}

// Call calls a function, and raises if it has left an argument.
func Call(f Func, args *Args) any {
	result := f(args)
	args.RequireNoMore()
	return result
}

// RequireNoMore raises if any argument has not been taken.
func (a *Args) RequireNoMore() {
	if len(a.Positional) > 0 {
		Raise("it is given too many arguments")
	}
	if len(a.Keywords) > 0 {
		Raise("it takes no argument %q", a.Keywords[0].Name)
	}
}

// Take takes the next argument, or the one with a name.
func (a *Args) Take(name string) (v any, given bool) {
	if len(a.Positional) == 0 {
		return a.takeKeyword(name)
	}
	v = a.Positional[0]
	a.Positional = a.Positional[1:]
	return v, true
}

func (a *Args) takeKeyword(name string) (v any, given bool) {
	i := slices.IndexFunc(a.Keywords, func(k Keyword) bool { return k.Name == name })
	if i < 0 {
		return nil, false
	}
	v = a.Keywords[i].Value
	a.Keywords = slices.Concat(a.Keywords[:i], a.Keywords[i+1:])
	return v, true
}

// Need takes an argument that has no default.
func (a *Args) Need(name string) any {
	v, given := a.Take(name)
	if !given {
		Raise("it needs the argument %q", name)
	}
	return v
}

// Next takes an argument that has a default.
func (a *Args) Next(name string, fallback any) any {
	v, given := a.Take(name)
	if !given {
		return fallback
	}
	return v
}

// Flag takes an argument that is false by default.
func (a *Args) Flag(name string) bool { return Truth(a.Next(name, false)) }

// Named takes an argument that can only be given by name.
func (a *Args) Named(name string, fallback any) any {
	v, given := a.takeKeyword(name)
	if !given {
		return fallback
	}
	return v
}

// Rest takes all the positional arguments that are left.
func (a *Args) Rest() []any {
	rest := a.Positional
	a.Positional = nil
	return rest
}

// RestNamed takes all the keywords that are left.
func (a *Args) RestNamed() *Dict {
	rest := &Dict{}
	for _, keyword := range a.Keywords {
		rest.Set(keyword.Name, keyword.Value)
	}
	a.Keywords = nil
	return rest
}

// Remainder takes all that is left, for other calls. Each of those needs its own copy.
func (a *Args) Remainder() Args {
	rest := *a
	*a = Args{}
	return rest
}
