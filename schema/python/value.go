// Package python is Python's values as Jinja sees them: how they compare, combine and print, and their common methods.
//
// A value is nil, bool, int, float64, string, Tuple, *List, a Mapping, an Object, a Func, *Undefined or value.Unknown.
// As in Python, an operation that fails raises an exception. That is a panic, which Try turns back into an error.
package python

import (
	"errors"
	"fmt"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// List is a list. Whoever holds it sees its changes.
type List struct {
	Items []any
	// Fields, if set, names each item. It then stands for a named tuple.
	Fields []string
}

// NewList makes a list that owns its items.
func NewList(items ...any) *List { return &List{Items: items} }

// ListOf makes a list of texts.
func ListOf(texts []string) *List {
	items := make([]any, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return NewList(items...)
}

// Tuple is a tuple.
type Tuple []any

// Object is a value that has only attributes.
type Object interface {
	Attribute(name string) (v any, found bool)
}

// Func is a value that can be called. It takes from args what it knows, and Call refuses the rest.
type Func func(args *Args) any

// Undefined stands for a name or a key that is not there. Almost any use of it raises its Hint.
type Undefined struct {
	Hint string
	// Name is set if it is a variable that is missing.
	Name string
	// Lenient is set for that of an `if` expression with no `else`, which is false, empty, and prints as nothing.
	Lenient bool
	// Entries, if set, are found in it all the same.
	Entries Mapping
	// Refusal, if set, is why it cannot be told whether there is a value. To ask that raises too, so no default stands in.
	Refusal error
}

// UndefinedError is raised by the use of an Undefined.
type UndefinedError struct{ *Undefined }

func (e *UndefinedError) Error() string { return e.Hint }

// exception is what a panic of this package carries.
type exception struct{ err error }

// Raise raises an exception with a message.
func Raise(format string, args ...any) { panic(exception{fmt.Errorf(format, args...)}) }

// Check raises an error, unless it is nil.
func Check(err error) {
	if err != nil {
		panic(exception{err})
	}
}

// Must gives a result, or raises its error.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}

// Try does some work, and gives the exception that has ended it, if any.
func Try(work func()) (err error) {
	defer func() {
		cause := recover()
		raised, isOurs := cause.(exception)
		if cause != nil && !isOurs {
			panic(cause)
		}
		err = raised.err
	}()
	work()
	return nil
}

// Usable gives a value back, and raises for one that is undefined or not known yet.
func Usable(v any) any {
	switch v := v.(type) {
	case *Undefined:
		Check(v.Refusal)
		Check(&UndefinedError{v})
	case value.Unknown:
		Check(value.ErrUnknown)
	}
	return v
}

// IsUndefined reports whether a value is Undefined.
func IsUndefined(v any) bool {
	undefined, ok := v.(*Undefined)
	if ok {
		Check(undefined.Refusal)
	}
	return ok
}

func isLenient(v any) bool {
	undefined, ok := v.(*Undefined)
	return ok && undefined.Lenient
}

// TypeName is the name of a value's class.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case *List:
		return "list"
	case Tuple:
		return "tuple"
	case Mapping:
		return "dict"
	case Func:
		return "function"
	}
	return "object"
}

// wrongType raises for a value that is not what an operation takes.
func wrongType(wanted string, v any) {
	Raise("expected %s, not %s", wanted, TypeName(Usable(v)))
}

// Text requires a string.
func Text(v any) string {
	s, ok := v.(string)
	if !ok {
		wrongType("text", v)
	}
	return s
}

// Int requires an integer, which a boolean is too.
func Int(v any) int {
	n, ok := asInt(v)
	if !ok {
		wrongType("a whole number", v)
	}
	return n
}

// Float requires a number.
func Float(v any) float64 {
	f, ok := asFloat(v)
	if !ok {
		wrongType("a number", v)
	}
	return f
}

// IsNumber reports whether a value is an integer, a float or a boolean.
func IsNumber(v any) bool {
	_, ok := asFloat(v)
	return ok
}

func asInt(v any) (int, bool) {
	if v == true {
		return 1, true
	}
	n, ok := v.(int)
	return n, ok || v == false
}

func asFloat(v any) (float64, bool) {
	if f, ok := v.(float64); ok {
		return f, true
	}
	n, ok := asInt(v)
	return float64(n), ok
}

// Sequence gives the items of a list or a tuple, which must not be changed.
func Sequence(v any) (items []any, ok bool) {
	if list, ok := v.(*List); ok {
		return list.Items, true
	}
	tuple, ok := v.(Tuple)
	return tuple, ok
}

// The limits on one value.
var (
	errTooLarge = errors.New("the value expands to more than 64 MiB, which is the limit")
	errOverflow = errors.New("a whole number needs more than 64 bits, which is the limit")
)

// CheckBytes raises if a text of some size, which may have overflowed, is too large to be made.
func CheckBytes(size float64) {
	if size > source.MaxBytes {
		Check(errTooLarge)
	}
}

// CheckItems is CheckBytes for a number of items.
func CheckItems(count float64) { CheckBytes(count * source.ValueWeight) }

// checkDepth raises for a value that is nested too deeply, as one is that holds itself.
func checkDepth(depth int) {
	if depth > source.MaxNesting {
		Check(source.ErrTooDeep)
	}
}
