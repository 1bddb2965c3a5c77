// Package syntax parses Jinja into a tree.
package syntax

// Template is a parsed text.
type Template struct {
	Name    string
	Options Options
	Body    []Statement
	Blocks  map[string]*Block
	// FinalNewlines counts those with which the text ends.
	FinalNewlines int

	// These say what it may use, on any branch. Names are all that it looks up, and Members the constant keys that it looks up in those.
	Names   []string
	Members map[string][]string
	// Loads name the other templates that it includes, imports or extends.
	Loads []Expr
	// Calls are those of a function by its name.
	Calls []*Call
}

// Statement is a tag, or the text between two.
type Statement struct {
	Line int
	Node Node
}

// Node is what a statement says.
type Node interface{ node() }

type isNode struct{}

func (isNode) node() {}

// The statements.
type (
	// Text is written as it is.
	Text struct {
		isNode
		Text string
	}
	// Output is {{ Value }}.
	Output struct {
		isNode
		Value Expr
	}
	// If runs the first of its branches whose test holds.
	If struct {
		isNode
		Branches []Branch
	}
	// For is a loop. Filter may be nil.
	For struct {
		isNode
		Target, Items, Filter Expr
		Recursive             bool
		Body, Else            []Statement
	}
	// Jump is `break`, or else `continue`.
	Jump struct {
		isNode
		Breaks bool
	}
	// Set assigns to a Name, a Tuple of targets, or the Attribute of a namespace. Without a Target it is `do`.
	Set struct {
		isNode
		Target, Value Expr
	}
	// With is a scope. Its values are worked out outside it.
	With struct {
		isNode
		Assignments []*Set
		Body        []Statement
	}
	// Include renders the first of some templates that exists.
	Include struct {
		isNode
		Template                   Expr
		IgnoreMissing, WithContext bool
	}
	// Import gives a name to another template, or with Names to what that defines.
	Import struct {
		isNode
		Template    Expr
		As          string
		Names       []Alias
		WithContext bool
	}
	// Extends has another template rendered with the blocks of this one.
	Extends struct {
		isNode
		Template Expr
	}
	// Block is a part that another template can replace.
	Block struct {
		isNode
		Name             string
		Scoped, Required bool
		Body             []Statement
	}
)

// Branch is a part of an If. That of `else` has no Test.
type Branch struct {
	Line int
	Test Expr
	Body []Statement
}

// Alias is `Name as As`.
type Alias struct{ Name, As string }

// Expr is an expression.
type Expr interface{ expr() }

type isExpr struct{}

func (isExpr) expr() {}

// The expressions.
type (
	// Constant is a text, a number, a boolean or none.
	Constant struct {
		isExpr
		Value any
	}
	// Name is a variable.
	Name struct {
		isExpr
		Name string
	}
	// List is [a, b].
	List struct {
		isExpr
		Items []Expr
	}
	// Tuple is (a, b).
	Tuple struct {
		isExpr
		Items []Expr
	}
	// Dict holds keys and values in turn.
	Dict struct {
		isExpr
		Entries []Expr
	}
	// Attribute is Object.Name.
	Attribute struct {
		isExpr
		Object Expr
		Name   string
	}
	// Item is Object[Key].
	Item struct {
		isExpr
		Object, Key Expr
	}
	// Slice is Object[Start:Stop:Step].
	Slice struct {
		isExpr
		Object, Start, Stop, Step Expr
	}
	// Call is Callee(Arguments).
	Call struct {
		isExpr
		Callee Expr
		Arguments
	}
	// Filter is Input | Name(Arguments), or with IsTest, Input is Name(Arguments).
	Filter struct {
		isExpr
		Input  Expr
		Name   string
		IsTest bool
		Arguments
	}
	// Unary is `not`, - or +.
	Unary struct {
		isExpr
		Operator string
		Operand  Expr
	}
	// Binary is arithmetic, ~, `and` or `or`.
	Binary struct {
		isExpr
		Operator    string
		Left, Right Expr
	}
	// Comparison has one operand more than it has operators, as in a < b < c.
	Comparison struct {
		isExpr
		Operands  []Expr
		Operators []string
	}
	// Conditional is Then if Test else Else. Else may be nil.
	Conditional struct {
		isExpr
		Test, Then, Else Expr
	}
	// Capture is the text of the body of a `set` or a `filter`.
	Capture struct {
		isExpr
		Body []Statement
	}
	// Macro is the function that `macro` defines, or that `call` passes as the argument `caller`.
	Macro struct {
		isExpr
		Name       string
		Parameters []Keyword
		Body       []Statement
		// TakesMore and TakesMoreNamed are set if the body uses varargs, and kwargs.
		TakesMore, TakesMoreNamed bool
	}
)

// Arguments are those of a call. Star and StarStar may be nil.
type Arguments struct {
	Positional     []Expr
	Keywords       []Keyword
	Star, StarStar Expr
}

// Keyword is name=value. A parameter that has no default has no Value.
type Keyword struct {
	Name  string
	Value Expr
}
