package python

import (
	"math"
	"math/big"
	"slices"

	"github.com/trueup-dev/trueup/schema/value"
)

// Arithmetic applies +, -, *, /, //, % or **.
func Arithmetic(a any, operator string, b any) any {
	if IsNumber(a) && IsNumber(b) {
		return onNumbers(a, operator, b)
	}
	text, isText := a.(string)
	_, isSequence := Sequence(a)
	_, isCount := asInt(b)
	switch {
	case operator == "%" && isText:
		return Interpolate(text, b)
	case operator == "+" && isText && value.Is[string](b):
		return Join([]any{a, b}, "")
	case operator == "+" && isSequence && TypeName(a) == TypeName(b):
		CheckItems(float64(Len(a) + Len(b)))
		return sequenceLike(a, slices.Concat(Iterate(a), Iterate(b)))
	case operator == "*" && isText && isCount:
		return Repeat(text, Int(b))
	case operator == "*" && isSequence && isCount:
		CheckItems(float64(Len(a)) * Float(b))
		return sequenceLike(a, slices.Repeat(Iterate(a), max(Int(b), 0)))
	case operator == "*" && IsNumber(a):
		return Arithmetic(b, operator, a)
	}
	Raise("cannot work out %s %s %s", TypeName(Usable(a)), operator, TypeName(Usable(b)))
	return nil
}

// sequenceLike makes a list or a tuple, whichever a model is.
func sequenceLike(model any, items []any) any {
	if value.Is[Tuple](model) {
		return Tuple(items)
	}
	return NewList(items...)
}

func onNumbers(a any, operator string, b any) any {
	divides := operator == "/" || operator == "//" || operator == "%"
	if divides && Float(b) == 0 {
		Raise("division by zero")
	}
	m, aIsInt := asInt(a)
	n, bIsInt := asInt(b)
	givesFraction := operator == "/" || (operator == "**" && n < 0)
	if aIsInt && bIsInt && !givesFraction {
		return onInts(m, operator, n)
	}
	return onFloats(Float(a), operator, Float(b))
}

func onInts(m int, operator string, n int) int {
	// The remainder has the sign of the divisor.
	roundsDown := func() bool { return m%n != 0 && (m < 0) != (n < 0) }
	switch {
	case operator == "//" && roundsDown():
		return m/n - 1
	case operator == "//":
		return m / n
	case operator == "%" && roundsDown():
		return m%n + n
	case operator == "%":
		return m % n
	}
	const surelyExact = 1 << 53
	estimate := onFloats(float64(m), operator, float64(n))
	if math.Abs(estimate) < surelyExact && max(m, -m, n, -n) < surelyExact && operator != "**" {
		return int(estimate)
	}
	if math.Abs(estimate) > 2*math.MaxInt64 {
		Check(errOverflow)
	}
	return exactly(m, operator, n)
}

func exactly(m int, operator string, n int) int {
	x := big.NewInt(int64(m))
	y := big.NewInt(int64(n))
	switch operator {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	default:
		x.Exp(x, y, nil)
	}
	if !x.IsInt64() {
		Check(errOverflow)
	}
	return int(x.Int64())
}

func onFloats(x float64, operator string, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		return math.Pow(x, y)
	}
	remainder := math.Mod(x, y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		remainder += y
	}
	if operator == "%" {
		return remainder
	}
	return math.Round((x - remainder) / y)
}

// Truncate is what int() gives of a float.
func Truncate(f float64) int {
	if math.IsNaN(f) || math.Abs(f) >= math.MaxInt64 {
		Check(errOverflow)
	}
	return int(f)
}
